// People paste statuses into tickets, so a document is shown without its secrets.
#pragma once

#include "jobspec/api/sweep.h"

namespace muster {

// The job as a reader may see it. What is masked in its spec is also masked where its status
// quotes it.
TrainingJob masked(TrainingJob job);
// Its trials' verdicts come from jobs that were masked.
Sweep masked(Sweep sweep);

// Masks in a job that is about to run, as when what `status -o json` printed is submitted again.
Problems masks_in(const JobSpec& spec);

}  // namespace muster
