#pragma once

#include "worker/leader/leader.h"
#include "worker/leader/platform.h"

namespace muster {

// All nodes are on this machine, whose GPUs are leased first.
std::unique_ptr<LeaderPlatform> make_local_platform(const LaunchPlan& plan,
                                                    const LeaderOptions& options,
                                                    Recorder& recorder);

}  // namespace muster
