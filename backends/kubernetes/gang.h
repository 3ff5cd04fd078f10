// What makes a queue or a scheduler admit a launch's pods together. No I/O.
#pragma once

#include <optional>

#include "backends/kubernetes/api.h"
#include "jobspec/api/records.h"

namespace muster {

// Kueue's Workload has this name too. Kueue never recreates pods, and muster replaces the whole
// gang, so each launch is a group.
std::string gang_name(const std::string& id, int launch);

void join_gang(const LaunchPlan& plan, int launch, int node, Value& pod);

// Of the PodGroup that each launch gets, if any.
std::optional<Resource> pod_group_kind(const JobSpec& spec);

struct PodGroup {
  Resource kind;
  Value object;
};
// For Volcano or coscheduling. `pod` is any of the launch's.
std::optional<PodGroup> render_pod_group(const LaunchPlan& plan, int launch, const Value& pod);

}  // namespace muster
