#pragma once

#include <vector>

#include "jobspec/api/finding.h"

namespace muster {

// This node's GPUs, /dev/shm and names, as a rank of `muster doctor` sees them.
std::vector<Finding> examine_node();

}  // namespace muster
