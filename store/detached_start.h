#pragma once

#include "common/os/spawn.h"
#include "store/job_directory.h"

namespace muster {

// Starts the process that stands for a launch on this machine, with `--alive FD`: a lock that is
// taken here and handed on, so that there is no moment at which a starting job looks dead. What it
// prints goes to the launch's own log. With `detach` it gets `--detach`, and is waited for.
void start_launch_here(const LaunchDirectory& launch, Spawn request, bool detach);

// For the process itself. Returns whether this is the parent, which should exit at once.
bool detach_from_parent();

}  // namespace muster
