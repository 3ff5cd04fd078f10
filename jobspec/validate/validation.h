#pragma once

#include "common/doc/problem.h"
#include "jobspec/api/sweep.h"

namespace muster {

// The rules that a field's own type and range cannot express. It looks at nothing but the document,
// and leaves positions to the caller.
Problems validate(const TrainingJob& job);
Problems validate(const Sweep& sweep);

// A trial's problems, as those of the sweep's `job`.
Problems within_job(Problems problems);

// What a sweep has in common with a job.
Problems validate_name(const std::string& name);
Problems validate_objective(const std::string& field, const Objective& objective);

}  // namespace muster
