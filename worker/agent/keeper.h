#pragma once

#include <functional>

namespace muster {

// Runs `agent` in a child and stays above it as its keeper. Both adopt orphans, and whichever
// outlives the other kills all that is left, so SIGKILL of either leaves nothing behind.
// Call it before any thread is started. Returns the exit code, in the keeper only.
int keep(const std::function<int()>& agent);

}  // namespace muster
