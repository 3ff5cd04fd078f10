#pragma once

#include "jobspec/api/records.h"
#include "worker/leader/platform.h"

namespace muster {

struct LeaderOptions {
  int launch = 1;
  int alive = -1;     // the lock that says so; only the end of the process closes it
  int lifeline = -1;  // see StopRequests
  bool pass_input = false;
  Duration look_every = 100ms;  // for a request to stop
  // For agents that have the job already, and may be anyone's. They are told nothing of it.
  std::optional<std::string> agents_key = {};
};

using MakePlatform = std::function<std::unique_ptr<LeaderPlatform>(Recorder&)>;

// Runs one launch to its end, and records how it ended. Returns the exit code that `muster run`
// would.
int lead(const LaunchPlan& plan, const LeaderOptions& options, const MakePlatform& make_platform);

}  // namespace muster
