#pragma once

// A sweep's directory is laid out as a job's. Its record holds the job of its trials, and its
// driver stands where a job's leader does.

#include "jobspec/api/sweep.h"
#include "store/job_directory.h"

namespace muster {

struct SweepReport {
  int format = kFormat;
  std::string host;  // of its driver
  SweepStatus status;

  static Type describe();
};

fs::path sweep_report_in(const JobDirectory& directory);

// What `record` must hold for sweep_in() to give the sweep back.
void put_sweep(const Sweep& sweep, JobRecord& record);
Sweep sweep_in(const JobRecord& record);

// Takes the copies that keep later edits from reaching later trials.
void freeze_files(const JobSpec& job, const JobDirectory& directory, const fs::path& snapshot_of);
// The trials' job, on those copies.
JobSpec on_frozen_files(const JobSpec& job, const JobDirectory& directory);

}  // namespace muster
