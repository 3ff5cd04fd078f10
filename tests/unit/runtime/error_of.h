#pragma once

#include <string>

namespace muster::runtime {

// The message of the `Error` that `action` throws, so that a test can pin its whole text.
template <class Error, class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

}  // namespace muster::runtime
