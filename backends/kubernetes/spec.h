#pragma once

#include <optional>
#include <string>

#include "jobspec/api/spec.h"

namespace muster {

// The container of each pod that runs the ranks.
constexpr const char* kWorkerContainer = "worker";
// In a pod with a network of its own.
constexpr int kPodMasterPort = 29500;
constexpr int kPodLeaderPort = 29400;
// The user and the group of a pod that may not be root, and names no other.
constexpr int kPodUser = 65532;
constexpr const char* kMachineVariable = "MUSTER_NODE_NAME";
constexpr const char* kPodJobFolder = "/muster/job";
constexpr const char* kPodAgent = "/muster/bin/muster-agent";
// The parts of the archive that the job was shipped, in the order of their names.
constexpr const char* kPodShipmentFolder = "/muster/shipment";

constexpr const char* kStorageFix =
    "set `kubernetes.storage` to {class: CLASS, size: 100Gi} or {claim: NAME}, or put "
    "`checkpointDir` on a volume of your own; {ephemeral: true} runs it and keeps nothing";

struct StorageSpec {
  std::string size;
  std::string storage_class;
  std::optional<bool> shared;
  std::string claim;
  std::optional<bool> ephemeral;

  static Type describe();
};

// Whether a script or a spec shows that it uses the job's checkpoint folder.
bool names_checkpoint_dir(std::string_view text);

enum class GangScheduler { None, Volcano, Coscheduling };
const Strings& names_of(GangScheduler);

// What is wrong with a pod template, as problems of `kubernetes.podTemplate`.
Problems problems_of_template(const Value& pod_template);

struct KubernetesSpec {
  std::string image;
  std::string queue;
  Value pod_template;
  std::optional<StorageSpec> storage = {};
  std::optional<GangScheduler> gang_scheduler = {};

  [[nodiscard]] bool uses_host_network() const;
  // The template's own entry for our container, or null.
  [[nodiscard]] const Value& worker() const;
  // The same, which is added if it is missing.
  Value& edit_worker();
  static Type describe();
};

inline const KubernetesSpec& kubernetes_of(const JobSpec& spec) {
  return spec.sections.get<KubernetesSpec>();
}

const BackendDefinition& kubernetes_definition();
inline BackendKind kubernetes_backend() { return BackendKind(kubernetes_definition()); }

}  // namespace muster
