#include "controller/home/expiry.h"

namespace muster {
namespace {

// So that a `muster run` or `muster wait` sees how the job ended.
constexpr Duration kShortestStay = 5s;
// Each try at a host that is down holds up somebody's command.
constexpr Duration kPauseAfterFailure = 1h;

fs::path expiring_in(const JobStore& store) { return store.home() / "expiring"; }

// From its files alone: no command should wait for a scheduler on another job's account.
std::optional<Timestamp> recorded_end(const JobDirectory& directory) {
  auto report = read_record<LaunchReport>(directory.outcome());
  if (!report) report = directory.newest_report();
  return report && is_final(report->status.phase) ? report->status.completion_time : std::nullopt;
}

// Returns whether the job still waits for its time.
bool expire(Controller& controller, const std::string& id, Timestamp time) {
  const JobStore& store = controller.store();
  if (!is_folder(store.jobs() / id)) return false;
  const JobDirectory directory = store.directory(id);
  const auto ended = recorded_end(directory);
  if (!ended) return true;
  const auto ttl = store.record(id).job.spec.ttl_seconds_after_finished;
  if (!ttl) return false;
  if (time < *ended + std::max<Duration>(std::chrono::seconds(*ttl), kShortestStay)) return true;
  try {
    controller.require_no_checkpoints(id);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Conflict) throw;
    append_event(directory.events(),
                 Event::normal("Kept",
                               formatted("It is kept beyond `ttlSecondsAfterFinished`, because {}.",
                                         error.what()),
                               time));
    return false;
  }
  controller.remove(id);
  return false;
}

}  // namespace

void note_expiring(const JobStore& store, const std::string& id) {
  make_directories(expiring_in(store));
  replace_file(expiring_in(store) / id, "");
}

void delete_expired(Controller& controller, Timestamp time) try {
  const fs::path folder = expiring_in(controller.store());
  for (const auto& id : list_directory(folder)) {
    // A note is empty, or says when to try again.
    if (!is_job_id(id) || parse_timestamp(read_or_empty(folder / id)) > time) continue;
    try {
      if (!expire(controller, id, time)) fs::remove(folder / id);
    } catch (const std::exception&) {
      replace_file(folder / id, format_timestamp(time + kPauseAfterFailure));
    }
  }
} catch (const std::exception&) {
  // A home that is full or read-only can still be looked at.
}

}  // namespace muster
