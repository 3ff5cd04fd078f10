#pragma once

#include <memory>

#include "backends/backend.h"
#include "backends/slurm/queue.h"
#include "backends/slurm/settings.h"

namespace muster {

// Runs each job as a step of the allocation that the submitter is in.
std::unique_ptr<Backend> make_allocation_backend(const fs::path& home,
                                                 const SlurmSettings& settings);

// What it shares with the one that submits each job with sbatch.

// What squeue's entry for a job means. `job` is null if it has none.
Observation observe_entry(const std::string& number, const QueuedJob* job);
bool has_ended(const JobDirectory& directory);

// For a job that Slurm cannot be asked about from here, where `why` says so. Only
// `muster cancel --force` ends it.
Observation out_of_sight(const JobDirectory& directory, std::string why);
// Why a job of the cluster `theirs` is out of sight; empty if it is not.
std::string why_elsewhere(const std::string& theirs, SlurmQueue& queue);

// `gone`, once its leader's last report has had time to show on this machine.
Observation after_late_files(const JobDirectory& directory, const std::string& number,
                             Observation gone);

}  // namespace muster
