#pragma once

#include <string>

#include "common/text/text.h"

namespace muster {

// The line in which a process said why it aborts, or else its last that is no part of a stack.
std::string abort_message(const Strings& output);

}  // namespace muster
