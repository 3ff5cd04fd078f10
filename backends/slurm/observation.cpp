#include "backends/slurm/observation.h"
#include "backends/slurm/allocation.h"
#include "backends/slurm/outcomes.h"
#include "backends/slurm/pending_reasons.h"
#include "common/os/late_files.h"

namespace muster {

Observation observe_entry(const std::string& number, const QueuedJob* job) {
  using enum Observation::State;
  if (job == nullptr) {
    return {Gone,
            {},
            Outcome::failure(
                {.reason = Reason::Unknown,
                 .message = formatted(
                     "Slurm no longer knows job {}, and no leader recorded how it ended.", number),
                 .hint = "It was probably cancelled while it was queued. `sacct` may know."})};
  }
  if (auto outcome = outcome_of_slurm_state(job->state)) return {Gone, {}, std::move(outcome)};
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

bool has_ended(const JobDirectory& directory) {
  try {
    const auto report = directory.newest_report();
    return path_exists(directory.outcome()) || (report && is_final(report->status.phase));
  } catch (const Error&) {
    return false;
  }
}

Observation out_of_sight(const JobDirectory& directory, std::string why) {
  const auto cancel = read_record<CancelRequest>(directory.cancel_request());
  if (cancel && cancel->force) return {Observation::State::Gone};
  return {Observation::State::Unknown, std::move(why)};
}

std::string why_elsewhere(const std::string& theirs, SlurmQueue& queue) {
  if (theirs.empty()) return {};
  const std::string ours = queue.cluster();
  if (ours.empty()) {
    return formatted("It is on the cluster {}, and Slurm did not answer which one this is.",
                     theirs);
  }
  if (may_be_same_cluster(ours, theirs)) return {};
  return formatted("It is on the cluster {}, and this is {}.", theirs, ours);
}

Observation after_late_files(const JobDirectory& directory, const std::string& number,
                             Observation gone) {
  list_directory(directory.path());  // which refreshes NFS's idea of it
  if (has_ended(directory) || path_exists(directory.cancel_request())) return gone;
  const fs::path note = directory.path() / ("gone-" + number);
  try {
    const auto since = parse_timestamp(read_file(note).value_or(""));
    if (since && std::chrono::abs(wall_clock() - *since) >= kLongestHidden) return gone;
    if (!since) replace_file(note, format_timestamp(wall_clock()));
  } catch (const Error&) {
    return gone;  // On a full disk, the wait would never end.
  }
  return {Observation::State::Unknown,
          "It has left Slurm. Waiting for its last report to show on this machine."};
}

}  // namespace muster
