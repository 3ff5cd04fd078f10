#pragma once

#include "jobspec/api/spec.h"

namespace muster {

// Fills in the params, and this process's variables. `searched` are the params that differ between
// a sweep's trials. What cannot be filled in stays, for validation to refuse.
void expand_paths(JobSpec& spec, const Strings& searched, const fs::path& base);
// `sampled` has a value for every param.
void make_paths_absolute(JobSpec& spec, const JobSpec& sampled, const fs::path& base);

}  // namespace muster
