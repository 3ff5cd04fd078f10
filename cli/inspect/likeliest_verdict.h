#pragma once

#include "cli/inspect/observation.h"
#include "jobspec/api/status.h"

namespace muster {

// "waiting in all_reduce", "idle in a DataLoader"
std::string state_of(const ObservedRank& rank);

// Nothing if the job moves, or may. Stacks alone prove nothing, so it is a guess. It does no I/O.
std::optional<Verdict> likeliest_verdict(const ObservedJob& job);

}  // namespace muster
