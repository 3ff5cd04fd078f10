#pragma once

// Sweeps as people read them. What came from a job is shown without control characters.

#include "jobspec/api/sweep.h"

namespace muster {

std::string sweep_table(const std::vector<Sweep>& sweeps, Timestamp time);
// With the top of its leaderboard, and the trials that run.
std::string sweep_details(const Sweep& sweep, Timestamp time);
// Every trial, best first.
std::string leaderboard_csv(const Sweep& sweep);
// How it ended, or how far it is.
std::string sweep_explanation(const Sweep& sweep, Timestamp time);
// That it has started, or how it has ended.
std::string trial_line(const SweepSpec& spec, const Trial& trial);
// The values of its first trials, for `muster plan`.
std::string planned_trials(const SweepSpec& spec);

}  // namespace muster
