#pragma once

#include "jobspec/api/sweep.h"

namespace muster {

// The trials, by number, whose checkpoints `keepBest` no longer needs. In doubt they stay.
std::vector<int> trials_to_prune(const SweepSpec& spec, const SweepStatus& status);

}  // namespace muster
