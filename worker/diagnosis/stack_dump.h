#pragma once

#include <optional>
#include <string>

#include "worker/protocol/process_snapshot.h"

namespace muster {

struct StackDump {
  int signal = 0;  // if it was fatal
  Stack stack;
};

// As the probe would give it.
Stack stack_of(const std::vector<Frame>& innermost_first);

// The last that Python's faulthandler wrote: of the thread that got the signal if that runs Python,
// and else of `main_thread`, or of the oldest.
std::optional<StackDump> find_stack_dump(const Strings& lines, const std::string& main_thread);

}  // namespace muster
