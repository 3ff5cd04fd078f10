// `notify` for an ending that no leader has told of. A short pod sends it, so that the operator
// neither reads the job's secrets nor calls where a job points it.
#pragma once

#include "backends/kubernetes/manifests.h"

namespace muster {

// With the pull of its image.
constexpr Duration kLongestNotifying = 10min;

// The plan's job has its final status. No I/O.
Value render_notifier_pod(LaunchPlan plan, const PodSettings& settings);

}  // namespace muster
