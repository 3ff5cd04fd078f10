#pragma once

#include "worker/leader/leader.h"
#include "worker/leader/venue.h"

namespace muster {

// All nodes are on this machine, whose GPUs are leased first.
std::unique_ptr<Venue> make_local_venue(const LaunchPlan& plan, const LeaderOptions& options,
                                        Recorder& recorder);

}  // namespace muster
