#pragma once

#include <csignal>

#include "worker/protocol/messages.h"

namespace muster {

constexpr const char* kWatchdogName = "muster-watchdog";

// As kill_descendants. Watchdogs and agents are told to do the same, and are killed last, so that
// they finish the work if this process is killed in the middle of it.
inline std::vector<ProcessInfo> clean_up(Duration patience) {
  return kill_descendants(patience, {}, {{"muster-agent", kWatchdogName}, kOrphaned});
}

}  // namespace muster
