#pragma once

#include <vector>

#include "common/doc/value.h"

namespace muster {

// One record of RFC 4180. Text that a spreadsheet would run as a formula gets a ' before it.
std::string csv_record(const std::vector<Value>& cells);

}  // namespace muster
