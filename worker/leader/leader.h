#pragma once

#include "jobspec/records.h"

namespace muster {

struct LeaderOptions {
  int launch = 1;
  int alive = -1;  // the lock that says so; only the end of the process closes it
  Fd lifeline;     // see StopRequests
  bool pass_input = false;
};

// Runs one launch to its end, and records how it ended. Returns the exit code that `muster run`
// would.
int lead(const LaunchPlan& plan, LeaderOptions options);

}  // namespace muster
