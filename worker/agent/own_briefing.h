// For nodes that are each given the job by their own user. They do not trust their leader, which
// may be anyone who holds its port, and take no more from it than their place in the job.
#pragma once

#include "store/job_directory.h"
#include "worker/protocol/messages.h"

namespace muster {

// Where a launch's directory has one, its agent asks the leader for no briefing.
struct OwnBriefing {
  int format = kFormat;
  std::string key;  // of the messages, in place of the launch's
  Briefing briefing;

  static fs::path path_in(const LaunchDirectory& launch) { return launch.path() / "briefing.json"; }
  static Type describe();
};

// The numbers in `told`, with all else from the node's own `job` and its own `report`. Throws if it
// is told of ranks, devices or addresses that it does not have.
DesiredState vetted(const DesiredState& told, const Briefing& job, const NodeReport& report);

}  // namespace muster
