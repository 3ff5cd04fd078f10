#pragma once

#include <exception>
#include <functional>
#include <string>

#include "common/error.h"
#include "common/os/time.h"

namespace muster {

// The message and fix of what `action` throws; empty if it throws nothing.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    return explain(error);
  }
  return {};
}

// Waits for `condition`. The limit is there only so that a failing test ends.
[[nodiscard]] inline bool eventually(const std::function<bool()>& condition) {
  for (const Instant deadline = now() + 60s; now() < deadline; sleep_for(2ms)) {
    if (condition()) return true;
  }
  return false;
}

}  // namespace muster
