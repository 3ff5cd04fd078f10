#include "backends/slurm/pending_reasons.h"
#include "backends/slurm/slurm_backend.h"
#include "jobspec/slurm_endings.h"

namespace muster {

std::optional<Timestamp> last_heartbeat(const JobDirectory& directory) {
  const std::vector<int> launches = directory.launches();
  if (launches.empty()) return std::nullopt;
  const LaunchDirectory newest = directory.launch(launches.back());
  list_directory(newest.path());  // Or NFS might show a status that has since been replaced.
  return modified_at(newest.heartbeat());
}

bool is_recent(const std::optional<Timestamp>& heartbeat) {
  return heartbeat && wall_clock() - *heartbeat < 3 * kHeartbeat;
}

Observation observe_entry(const std::string& number, const QueuedJob* job) {
  using enum Observation::State;
  if (job == nullptr) {
    return {Gone,
            {},
            Ending::failure(
                {.reason = Reason::Unknown,
                 .message = formatted(
                     "Slurm no longer knows job {}, and no leader recorded how it ended.", number),
                 .hint = "It was probably cancelled while it was queued. `sacct` may know."})};
  }
  if (auto ending = ending_of_slurm_state(job->state)) return {Gone, {}, std::move(ending)};
  if (job->state == "COMPLETED" || job->state == "FAILED") return {Gone};
  if (job->state == "PENDING" || job->state.starts_with("REQUEUE") ||
      job->state.ends_with("_HOLD") || job->state == "SPECIAL_EXIT") {
    return {Queued, explain_pending(number, job->reason)};
  }
  if (job->state == "SUSPENDED" || job->state == "STOPPED") {
    return {Suspended, formatted("Slurm has suspended job {}.", number)};
  }
  return {Active,
          formatted("Slurm job {} is {}, and its leader has not started yet.", number, job->state)};
}

}  // namespace muster
