// Secrets belong in `passEnv`, but people write them into job files, and paste statuses into
// tickets.
#pragma once

#include <string_view>

#include "jobspec/sweep.h"

namespace muster {

constexpr const char* kMask = "***";

// HF_TOKEN, dbPassword and api-key do; MAX_TOKENS, eos_token and KEY_FILE do not.
bool names_a_secret(std::string_view name);

// The job as a reader may see it. What is masked in its spec is also masked where its status
// quotes it.
TrainingJob masked(TrainingJob job);
// Its trials' verdicts come from jobs that were masked.
Sweep masked(Sweep sweep);

// Masks in a job that is about to run, as when what `status -o json` printed is submitted again.
Problems masks_in(const JobSpec& spec);

}  // namespace muster
