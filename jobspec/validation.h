#pragma once

#include "common/problem.h"
#include "jobspec/job.h"

namespace muster {

// The rules that a field's own type and range cannot express. It looks at nothing but the job, and
// leaves positions to the caller.
Problems validate(const TrainingJob& job);

// What a sweep has in common with a job.
Problems validate_name(const std::string& name);
Problems validate_objective(const std::string& field, const Objective& objective);

}  // namespace muster
