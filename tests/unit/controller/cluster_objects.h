// A job and its pods, as the API server would hold them.
#pragma once

#include <ranges>

#include "backends/kubernetes/custom_resource.h"
#include "backends/kubernetes/manifests.h"

namespace muster {

inline Value layered(const Strings& layers) {
  Value merged = Value::map();
  for (const auto& layer : std::views::reverse(layers)) merge_defaults(merged, parse_json(layer));
  return merged;
}

inline Value job_with(const std::string& changes) {
  return layered({R"({"apiVersion": "muster.dev/v1", "kind": "TrainingJob",
    "metadata": {"name": "mnist", "namespace": "team", "uid": "7c1e", "generation": 1,
                 "resourceVersion": "10", "creationTimestamp": "2025-01-01T12:00:00Z"},
    "spec": {"command": ["train"], "nodes": 2, "kubernetes": {"image": "train:1"}}})",
                  changes});
}

inline std::string job_id() { return id_of_resource(job_with("{}")); }

// A pod's states, as layers over what the API server holds of a new one.
constexpr const char* kNew = "{}";
constexpr const char* kRunning = R"({"spec": {"nodeName": "node1"}, "status": {"phase": "Running",
  "conditions": [{"type": "Ready", "status": "True"}, {"type": "ContainersReady", "status": "True"},
    {"type": "PodScheduled", "status": "True", "lastTransitionTime": "2025-01-01T12:00:00Z"}],
  "containerStatuses": [
    {"name": "worker", "state": {"running": {"startedAt": "2025-01-01T12:00:00Z"}}}]}})";

inline Value pod_in(const std::string& state, int launch, int node) {
  Value pod = layered({R"({"metadata": {"namespace": "team",
    "creationTimestamp": "2025-01-01T12:00:00Z"}, "status": {"phase": "Pending"}})",
                       state});
  pod["metadata"]["name"] = pod_name(job_id(), launch, node);
  pod["metadata"]["labels"] = Value::map({{kJobLabel, job_id()},
                                          {kLaunchLabel, std::to_string(launch)},
                                          {kNodeLabel, std::to_string(node)}});
  return pod;
}

}  // namespace muster
