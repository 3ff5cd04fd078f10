// What a launch takes over from those before it, when a scheduler reruns the same script.
#pragma once

#include <optional>
#include <string>

#include "store/job_directory.h"

namespace muster {

// Makes sure that the plan's directory is that of the scheduler's job `own`. A script that was
// submitted by hand has none yet, and each further submission of it gets its own.
void claim_directory(LaunchPlan& plan, const JobHandle& own);

struct RequeueState {
  JobStatus status;                     // final if the job ended before this launch
  std::optional<Outcome> refusal = {};  // why this launch is one too many
  // A launch that lost a node may have ranks that run on until they give their leader up.
  Duration wait = 0s;
};

// How long from `time` the ranks of a launch may still run, given its leader's last heartbeat.
Duration time_to_outlast(Timestamp last_heartbeat, Timestamp time, Duration node_timeout);

// The launch's heartbeat must exist, for it tells the time by the file system's clock.
RequeueState read_requeue_state(const LaunchPlan& plan, int launch);

}  // namespace muster
