#pragma once

#include "worker/leader/leader.h"

namespace muster {

// All nodes are on this machine, whose GPUs are leased first. Returns as lead() does.
int lead_on_this_machine(const LaunchPlan& plan, const LeaderOptions& options);

}  // namespace muster
