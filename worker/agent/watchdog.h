#pragma once

#include <functional>

#include "common/os/process.h"
#include "worker/agent/lease.h"

namespace muster {

// Runs `agent` in a child and stays above it as its watchdog. Both adopt orphans, and whichever
// outlives the other kills all that is left, so SIGKILL of either leaves nothing behind.
// So does the end of `lease`.
// Call it before any thread is started. Returns how the agent ended, in the watchdog only.
ExitStatus run_under_watchdog(const std::function<int()>& agent, Lease lease);

// Continues `pid` if it is a leader that has been stopped, so that it can record what happened.
void wake_leader(pid_t pid);

}  // namespace muster
