// The job by which `muster doctor` looks at the nodes themselves.
#pragma once

#include <vector>

#include "cli/service_choice.h"
#include "common/os/signals.h"
#include "jobspec/api/finding.h"

namespace muster {

// Keeps where a job runs and in what environment, and replaces what it runs.
void turn_into_checkup(TrainingJob& job);

// Runs it, and cancels it after `patience` or on a signal. The last finding is the all-reduce's.
std::vector<Finding> run_checkup(Service& service, const LoadedJob& job, Duration patience,
                                 Signals& signals);

}  // namespace muster
