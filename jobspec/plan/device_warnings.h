#pragma once

#include <vector>

#include "jobspec/api/status.h"
#include "jobspec/plan/rank_plan.h"

namespace muster {

// Where the plan for these offers gives ranks less than their user would expect: the CPU on a
// machine with GPUs, or a MIG instance that they cannot use.
std::vector<Verdict> device_warnings(const JobSpec& spec, const std::vector<NodeOffer>& offers);

}  // namespace muster
