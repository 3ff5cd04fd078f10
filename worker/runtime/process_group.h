#pragma once

#include <c10/util/intrusive_ptr.h>

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "placement.h"

namespace muster::runtime {

// Returns once all ranks have joined. The group has broadcast, and all-reduce as a sum of floats or
// doubles, for contiguous CPU tensors. Both finish before they return, or throw as Ring does.
c10::intrusive_ptr<c10d::ProcessGroup> join_job(const Placement& placement);

}  // namespace muster::runtime
