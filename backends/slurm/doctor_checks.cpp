#include "backends/slurm/doctor_checks.h"

#include "backends/slurm/commands.h"
#include "backends/slurm/options.h"
#include "backends/slurm/spec.h"

namespace muster {
namespace {

std::string check_partitions(const JobSpec& spec) {
  const std::string release(trim(run_slurm(Strings{"sinfo", "--version"})));
  Strings open;
  const std::string clusters = clusters_of(slurm_of(spec), current_environment());
  const std::string listing = run_slurm(on_clusters({"sinfo", "-h", "-o", "%R %a"}, clusters));
  for (const auto& line : split(trim(listing), '\n')) {
    if (line.ends_with(" up")) open.push_back(line.substr(0, line.find(' ')));
  }
  if (open.empty()) throw Error(ErrorKind::Unavailable, "no partition is up");
  for (const auto& partition : split(slurm_of(spec).partition, ',')) {
    if (contains(open, partition)) continue;
    throw Error(ErrorKind::Usage, formatted("there is no partition `{}` that is up", partition),
                "set `slurm.partition` to one of " + join(open, ", "));
  }
  return formatted("{} answers; its partitions are {}", release, join(open, ", "));
}

class SlurmDoctorChecks : public DoctorChecks {
  void adapt_checkup(JobSpec& spec) const override {
    if (auto* slurm = spec.sections.find<SlurmSpec>()) slurm->requeue_at_time_limit.reset();
  }

  [[nodiscard]] std::optional<Finding> check_access(
      const TrainingJob& job, const ClusterOptions& /*cluster*/) const override {
    return attempt("Slurm", "ask the cluster's administrators",
                   [&] { return check_partitions(job.spec); });
  }
};

}  // namespace

const DoctorChecks& slurm_doctor_checks() {
  static const SlurmDoctorChecks checks;
  return checks;
}

}  // namespace muster
