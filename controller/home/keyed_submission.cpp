#include "controller/home/keyed_submission.h"

#include <algorithm>

#include "common/crypto.h"
#include "common/os/folder_sync.h"

namespace muster {
namespace {

constexpr int kMostTries = 64;
// Longer than sbatch may take, which can outlive the submitter that started it.
constexpr Duration kLongestHandOver = 70s;

std::string id_of_try(const std::string& name, const std::string& key, int number) {
  constexpr std::string_view kAlphabet = "bcdfghjkmnpqrstvwxz23456789";
  std::uint64_t bits =
      std::stoull(sha256(formatted("{}\n{}", number, key)).substr(0, 16), nullptr, 16);
  std::string id = job_name_from(name) + "-";
  for (int i = 0; i < 5; ++i, bits /= kAlphabet.size()) id += kAlphabet[bits % kAlphabet.size()];
  return id;
}

bool runs_here(const JobRecord& job) { return job.job.spec.backend.capabilities().runs_here; }

bool had_a_leader(const JobDirectory& directory, const JobRecord& job) {
  if (!runs_here(job)) return !directory.launches().empty();
  const LaunchDirectory launch = directory.launch(1);
  return is_locked(launch.alive()) || path_exists(launch.report()) ||
         path_exists(launch.events()) || !launch.attempts().empty() ||
         !launch.nodes_with_setup_logs().empty();
}

// If not, it never will: its ending is recorded, and a leader that comes late stops at that.
bool was_started(Controller& controller, const std::string& id, const JobRecord& job) {
  const JobDirectory directory = controller.store().directory(id);
  const Pacer pacer;
  std::string news;
  for (const Instant deadline = now() + kLongestHandOver; now() < deadline;) {
    if (!is_locked(directory.submitting())) {
      news = controller.get(id).status->message;
      // Read first: a leader shows itself before it looks for an ending.
      const bool has_ended = path_exists(directory.outcome());
      if (path_exists(directory.handle()) || path_exists(directory.cancel_request())) return true;
      if (had_a_leader(directory, job)) return true;
      if (has_ended) return false;
      if (!runs_here(job) && now() + kLongestHandOver > deadline + 2s) break;
    }
    sleep_for(pacer.pause());
  }
  throw Error(ErrorKind::Unavailable,
              formatted("it is not yet known whether an earlier try started {}. {}", id, news),
              "send the request again later");
}

// The killed try may not have got as far as making its work last.
void acknowledge(const JobDirectory& directory, const JobRecord& job) {
  if (runs_here(job) && !path_exists(directory.handle()))
    write_record(directory.handle(), JobHandle{}, Sync::Yes);
  sync_folder(directory.path());
  sync_folder(directory.path().parent_path());
}

// One that a scheduler may have heard of is kept, so that its ending stops a late start.
void clear_away(const JobStore& store, const Strings& unstarted) {
  for (const auto& id : unstarted) {
    try {
      if (runs_here(store.record(id)) || !path_exists(store.directory(id).submitted()))
        store.remove(id);
    } catch (const Error&) {
      // It has ended, and does no harm.
    }
  }
}

}  // namespace

TrainingJob submit_once(Controller& controller, const LoadedJob& loaded, SubmitOptions options,
                        const Strings& known) {
  const JobStore& store = controller.store();
  Strings earlier;  // newest first
  for (int number = kMostTries - 1; number >= 0; --number) {
    std::string id = id_of_try(loaded.job.metadata.name, options.idempotency_key, number);
    if (is_folder(store.jobs() / id)) {
      earlier.push_back(std::move(id));
    } else if (earlier.empty() || options.id.empty()) {
      options.id = std::move(id);
    }
  }
  for (const auto& id : known) {
    if (!contains(earlier, id) && is_folder(store.jobs() / id)) earlier.push_back(id);
  }

  std::vector<std::pair<std::string, JobRecord>> tries;
  for (const auto& id : earlier) {
    JobRecord job = store.record(id);
    if (job.idempotency_key != options.idempotency_key) continue;  // Its id is a coincidence.
    if (job.request_digest != options.request_digest) throw KeyIsTaken(id);
    tries.emplace_back(id, std::move(job));
  }
  Strings unstarted;
  std::optional<TrainingJob> started;
  for (const auto& [id, job] : tries) {
    if (!was_started(controller, id, job)) {
      unstarted.push_back(id);
    } else if (!started) {
      acknowledge(store.directory(id), job);
      started = controller.get(id);
    }
  }
  if (!started && options.id.empty()) {
    throw Error(ErrorKind::Conflict,
                formatted("{} tries with this Idempotency-Key have failed to start", kMostTries),
                "use a new key");
  }
  if (!started) started = controller.submit(loaded, options);
  clear_away(store, unstarted);
  return std::move(*started);
}

}  // namespace muster
