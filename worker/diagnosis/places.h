#pragma once

#include "worker/diagnosis/waits.h"

namespace muster {

// Where each group of ranks is, those of `culprits` first, in a few lines however many ranks there
// are; then what the probes could not see. `told` are left out.
std::vector<Evidence> places_of(const AttemptSnapshot& snapshot, const Waits& waits,
                                const std::vector<int>& culprits = {},
                                const std::vector<int>& told = {});

}  // namespace muster
