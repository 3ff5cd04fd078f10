#pragma once

// Making a job's own copies. `original` is the spec as it was submitted.

#include "jobspec/api/records.h"

namespace muster {

// What would keep them from being made.
Problems check_copies(const JobSpec& original);

// What the job's `configFile` is to hold.
std::string config_text_for(const JobSpec& original, const LaunchPlan& plan);

// In the plan's directory, on this machine. A plan with no id is a sweep's. The code comes
// from the copy in the directory `snapshot_of`, if there is one.
void make_copies(const JobSpec& original, const LaunchPlan& plan, const fs::path& snapshot_of = {});

}  // namespace muster
