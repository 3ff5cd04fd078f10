#pragma once

#include <vector>

#include "jobspec/rank_plan.h"
#include "jobspec/status.h"

namespace muster {

// Where the plan for these offers gives ranks less than their user would expect: the CPU on a
// machine with GPUs, or a MIG instance that they cannot use.
std::vector<Verdict> device_warnings(const JobSpec& spec, const std::vector<NodeOffer>& offers);

}  // namespace muster
