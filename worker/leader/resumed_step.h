#pragma once

#include "jobspec/api/status.h"
#include "worker/protocol/step_times.h"

namespace muster {

// The script's own step before this attempt's first, as far as what it loaded tells. The last of
// `attempts` is this one.
std::optional<std::int64_t> resumed_step(const Resume& resume,
                                         const std::vector<Attempt>& attempts);

}  // namespace muster
