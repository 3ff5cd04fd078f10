#pragma once

#include "worker/leader/leader.h"
#include "worker/leader/platform.h"

namespace muster {

// The leader is in the job's first pod. Replacing pods is the operator's work, so a launch that is
// stopped or loses a node only says so.
std::unique_ptr<LeaderPlatform> make_pod_platform(const LaunchPlan& plan,
                                                  const LeaderOptions& options, Recorder& recorder);

// Leaves the report where the kubelet copies it into the pod's status.
void leave_termination_message(const LaunchReport& report);

}  // namespace muster
