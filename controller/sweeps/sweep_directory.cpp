#include "controller/sweeps/sweep_directory.h"

#include "backends/staging/copies.h"
#include "jobspec/api/backend_definition.h"
#include "jobspec/plan/code_copy.h"

namespace muster {

Type SweepReport::describe() {
  using S = SweepReport;
  return record<S>("SweepReport", "",
                   {field("format", &S::format), field("host", &S::host),
                    field("status", &S::status).required()});
}

fs::path sweep_report_in(const JobDirectory& directory) { return directory.path() / "status.json"; }

void put_sweep(const Sweep& sweep, JobRecord& record) {
  record.job.metadata = sweep.metadata;
  record.job.spec = sweep.spec.job;
  record.sweep = encode(sweep.spec);
  record.sweep.erase("job");
}

Sweep sweep_in(const JobRecord& record) {
  Value spec = record.sweep;
  spec["job"] = Value::map();
  Sweep sweep{.metadata = record.job.metadata, .spec = from_value<SweepSpec>(spec), .status = {}};
  sweep.spec.job = record.job.spec;
  return sweep;
}

void freeze_files(const JobSpec& job, const JobDirectory& directory, const fs::path& snapshot_of) {
  JobSpec unset = job;
  if (unset.config_file) unset.config_file->set.clear();
  LaunchPlan plan{.id = {}, .dir = directory.path(), .controller = {}, .job = {}};
  plan.job.spec = relocated(unset, directory.path());
  make_copies(unset, plan, snapshot_of);
}

JobSpec on_frozen_files(const JobSpec& job, const JobDirectory& directory) {
  JobSpec frozen = relocated(job, directory.path());
  if (!runs_a_copy(job)) return frozen;
  for (const auto& [name, path, local_part, is_copied] : paths_in(frozen.sections)) {
    if (is_copied) *path = copy_in(directory.path()) / place_in_copy(job, *path).value();
  }
  // Only its own settings are a reason for a trial to have a copy of the copy.
  if (!job.config_file || !place_in_copy(job, job.config_file->path)) frozen.snapshot.reset();
  return frozen;
}

}  // namespace muster
