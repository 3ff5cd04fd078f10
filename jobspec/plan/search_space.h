#pragma once

// From a sweep to its trials' values and jobs. Each follows from the trial's number alone, so a
// sweep that is resumed, or run elsewhere, gives the same.

#include "jobspec/api/sweep.h"

namespace muster {

// Of a grid that is too large, one more than kMostTrials.
int trial_count(const SweepSpec& spec);
Params values_of_trial(const SweepSpec& spec, int number);
std::string trial_id(const std::string& sweep_id, int number, int tries);
TrainingJob job_of_trial(const Sweep& sweep, const std::string& sweep_id, const Trial& trial);
// For checking and showing a sweep before it has an id.
TrainingJob first_job_of(const Sweep& sweep);

// With a dot before any exponent, and a sign after it, without which PyYAML reads text.
std::string readable_as_number(std::string spelling);

}  // namespace muster
