#pragma once

#include <optional>
#include <string_view>

#include "jobspec/api/spec.h"
#include "jobspec/api/status.h"

namespace muster {

// The one table of the states in which Slurm itself ends a job, for the leader and the backend.
// Nothing for any other state, COMPLETED and FAILED included: those only repeat the leader's exit.
std::optional<Outcome> outcome_of_slurm_state(std::string_view state);

// Under OOMKillStep the agents die with the rank, and only what srun printed says why.
std::optional<Outcome> step_out_of_memory(const JobSpec& spec, std::string_view srun_output);

}  // namespace muster
