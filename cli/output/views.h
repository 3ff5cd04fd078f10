// Jobs as people read them. What came from a job is shown without control characters.
#pragma once

#include <string>
#include <vector>

#include "jobspec/api/job.h"

namespace muster {

std::string job_table(const std::vector<TrainingJob>& jobs, Timestamp time);
std::string job_details(const TrainingJob& job, Timestamp time);
// One line: phase, time, step and metrics.
std::string progress_line(const JobStatus& status, Timestamp time);
// How it ended, or why it waits: the verdict first.
std::string explanation(const JobStatus& status, Timestamp time);
std::string warning_text(const Verdict& warning);
std::string evidence_text(const std::vector<Evidence>& all);
std::string place_and_hint(const Verdict& verdict);

}  // namespace muster
