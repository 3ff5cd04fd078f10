// A kubelet may reject at once a pod that the scheduler gave it, and the scheduler would choose
// that node again. So the next launch waits, and keeps off the node for a while. No I/O.
#pragma once

#include "backends/kubernetes/pod_state.h"

namespace muster {

// Call it once the status is at the next launch. `pods` and `before` are of the one that ended.
void note_rejections(const std::vector<const PodState*>& pods, const LaunchState& before,
                     JobStatus& status, Timestamp time);

void forget_expired_exclusions(JobStatus& status, Timestamp time);

void avoid_nodes(const std::vector<ExcludedNode>& excluded, Value& pod);

}  // namespace muster
