// The objects that run a job. No I/O.
#pragma once

#include <string>
#include <vector>

#include "backends/kubernetes/spec.h"
#include "jobspec/api/records.h"

namespace muster {

constexpr const char* kJobLabel = "muster.dev/job";  // its id
constexpr const char* kLaunchLabel = "muster.dev/launch";
constexpr const char* kNodeLabel = "muster.dev/node";
constexpr const char* kAgentInstaller = "muster-agent";  // the init container

// The operator's choices, the same for every job.
struct PodSettings {
  std::string agent_image = "localhost/muster:dev";
  std::string train_image = "localhost/muster-train:dev";
  std::string pull_policy = "IfNotPresent";
  std::string gpu_resource = "nvidia.com/gpu";
};

std::string pod_name(const std::string& id, int launch, int node);

// With the job's namespace and labels, and nothing else.
Value render_object(const char* kind, const LaunchPlan& plan, const std::string& name);
std::string quantity_of(Bytes bytes);

// The job's status, if it has one, is what the launch takes over.
Value render_pod(const LaunchPlan& plan, const PodSettings& settings, int launch, int node);
Value render_service(const LaunchPlan& plan);
Value render_secret(const LaunchPlan& plan, const std::string& token);

// Fills in what `theirs` leaves unset. Lists of named things, such as containers and volumes, are
// merged by name, and mounts by path. `field` is the name that both have in their parents.
void merge_into(Value& theirs, const Value& ours, std::string_view field = {});

}  // namespace muster
