#pragma once

// What the end of a job means for its trial, and what the first failures mean for a sweep.

#include "controller/sweeps/trial_scheduler.h"

namespace muster {

// Ends the trial, or makes it Pending with the id of its next try. `seen` has no job if that is
// gone, or was never started.
void conclude(Trial& trial, const TrialObservation& seen, const SweepSpec& spec,
              const std::string& sweep_id, Timestamp time);

// How many trials from the first have failed in one way, if that is enough to doubt the job itself
// and no other trial has got further. Else 0.
int alike_first_failures(const std::vector<Trial>& trials);

// The last trial to have ended, if neither it nor the few before it could be started.
const Trial* last_of_failed_launches(const std::vector<Trial>& trials);

}  // namespace muster
