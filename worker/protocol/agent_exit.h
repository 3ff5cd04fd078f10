#pragma once

#include <csignal>
#include <string>

#include "common/os/process.h"
#include "common/os/time.h"
#include "common/text/text.h"

namespace muster {

// Of an agent whose leader has been silent for `nodeTimeout`.
constexpr int kExitGaveUp = 75;

// Completes "The agent on HOST ...".
inline std::string describe_agent_exit(ExitStatus exit, Duration node_timeout) {
  // A watchdog passes on its agent's signal as a shell would.
  if (exit.code > 128) exit = {.code = 0, .signal = exit.code - 128};
  if (exit.signal == SIGSTOP)
    return formatted("was stopped, and silent for {}, so its watchdog killed its ranks",
                     format_duration(node_timeout));
  return exit.code == kExitGaveUp
             ? "heard nothing from the job's leader for `nodeTimeout`, and killed its ranks"
             : exit.describe();
}

}  // namespace muster
