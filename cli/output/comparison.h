#pragma once

#include "jobspec/api/job.h"

namespace muster {

// `jobs` has each one's outcome. `differences` has, for each field of the spec, label, git state or
// version in which they differ, each one's value, or null.
Value comparison_of(const std::vector<TrainingJob>& jobs);
std::string comparison_table(const Value& comparison);

}  // namespace muster
