#pragma once

#include "common/problem.h"
#include "jobspec/job.h"

namespace muster {

// The rules that a field's own type and range cannot express. It looks at nothing but the job, and
// leaves positions to the caller.
Problems validate(const TrainingJob& job);

}  // namespace muster
