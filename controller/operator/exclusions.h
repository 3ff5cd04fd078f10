// The nodes that a job's pods keep off, and for how long. No I/O.
#pragma once

#include "controller/operator/decision.h"

namespace muster {

// A kubelet may reject at once a pod that the scheduler gave it, and the scheduler would choose
// that node again. So the next launch waits, and keeps off the node for a while.
// Call it once the status is at the next launch. `pods` and `before` are of the one that ended.
void note_rejections(const std::vector<const PodState*>& pods, const LaunchState& before,
                     JobStatus& status, Timestamp time);

// For a launch whose pods are about to be created.
void choose_exclusions(const JobSnapshot& snapshot, JobStatus& status, Timestamp time);

// For a launch that follows one whose pods got no nodes. The cluster may have no others than the
// excluded ones, so after a while those are tried again.
void go_on_waiting(const std::vector<const PodState*>& pods, const LaunchState& before,
                   LaunchState& next, Timestamp time);

void avoid_nodes(const std::vector<ExcludedNode>& excluded, bool only_if_possible, Value& pod);

}  // namespace muster
