#pragma once

#include <functional>

#include "common/process.h"

namespace muster {

// Runs `agent` in a child and stays above it as its keeper. Both adopt orphans, and whichever
// outlives the other kills all that is left, so SIGKILL of either leaves nothing behind.
// Call it before any thread is started. Returns how the agent ended, in the keeper only.
ExitStatus keep(const std::function<int()>& agent);

}  // namespace muster
