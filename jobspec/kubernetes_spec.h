#pragma once

#include <string>

#include "common/problem.h"
#include "common/reflect.h"

namespace muster {

// The container of each pod that runs the ranks.
constexpr const char* kWorkerContainer = "worker";
// In a pod with a network of its own.
constexpr int kPodMasterPort = 29500;
constexpr int kPodLeaderPort = 29400;

struct KubernetesSpec {
  std::string image;
  std::string queue;
  Value pod_template;

  [[nodiscard]] bool uses_host_network() const;
  // The template's own entry for our container, or null.
  [[nodiscard]] const Value& worker() const;
  static Type describe();
};

struct JobSpec;
Problems validate_kubernetes(const JobSpec& spec);

}  // namespace muster
