#pragma once

#include <optional>
#include <string_view>

#include "jobspec/api/status.h"

namespace muster {

// The one table of the states in which Slurm itself ends a job, for the leader and the backend.
// Nothing for any other state, COMPLETED and FAILED included: those only repeat the leader's exit.
std::optional<Outcome> outcome_of_slurm_state(std::string_view state);

}  // namespace muster
