#include "store/job_directory.h"

#include "common/crypto.h"
#include "common/os/folder_sync.h"
#include "common/sequences.h"

namespace muster {

fs::path LaunchDirectory::setup_log(int node) const {
  return path_ / formatted("setup-{}.log", node);
}

fs::path LaunchDirectory::rank_log(int attempt, int rank) const {
  return path_ / formatted("attempt-{}/rank-{}.log", attempt, rank);
}

fs::path LaunchDirectory::metric_log(int attempt, int node) const {
  return path_ /
         formatted("attempt-{}/metrics{}.jsonl", attempt, node == 0 ? "" : formatted("-{}", node));
}

fs::path LaunchDirectory::node_note(int node) const {
  return path_ / formatted("node-{}.json", node);
}

std::vector<int> LaunchDirectory::nodes_with_notes() const {
  return numbered_entries(path_, "node-", ".json");
}

std::vector<int> LaunchDirectory::nodes_with_setup_logs() const {
  return numbered_entries(path_, "setup-", ".log");
}

std::vector<int> LaunchDirectory::attempts() const { return numbered_entries(path_, "attempt-"); }

std::vector<int> LaunchDirectory::ranks_with_logs(int attempt) const {
  return numbered_entries(rank_log(attempt, 0).parent_path(), "rank-", ".log");
}

std::string JobDirectory::checkpoint_dir(const JobSpec& spec) const {
  return spec.checkpoint_dir.empty() ? (path_ / "checkpoints").string() : spec.checkpoint_dir;
}

LaunchDirectory JobDirectory::launch(int number) const {
  return LaunchDirectory(path_ / "launches" / std::to_string(number));
}

std::vector<int> JobDirectory::launches() const { return numbered_entries(path_ / "launches"); }

std::optional<LaunchReport> JobDirectory::newest_report() const {
  for (std::vector<int> numbers = launches(); !numbers.empty(); numbers.pop_back()) {
    if (auto report = read_record<LaunchReport>(launch(numbers.back()).report())) return report;
  }
  return std::nullopt;
}

Fd JobDirectory::create(const JobRecord& job, const std::optional<JobHandle>& handle) const {
  const fs::path jobs = path_.parent_path();
  make_lasting_directories(jobs);
  // Until a draft is locked, it looks like one that a killed process left, and may be cleared away.
  for (int tries_left = 8;; --tries_left) {
    const JobDirectory draft(jobs / (".new-" + random_name(10)));
    make_directories(draft.path());
    std::error_code error;
    bool is_in_place = false;
    try {
      Fd lock = try_lock(draft.submitting());
      if (!lock) throw Error(ErrorKind::Conflict, draft.submitting().string() + " is locked");
      replace_file(draft.token(), random_token() + "\n", Sync::Yes);
      append_event(draft.events(),
                   Event::normal("Submitted", "Submitted on " + job.host + ".", job.submit_time));
      if (handle) write_record(draft.handle(), *handle, Sync::Yes);
      write_record(draft.record(), job, Sync::Yes);
      fs::rename(draft.path(), path_, error);
      is_in_place = !error;
      if (is_in_place) {
        sync_folder(jobs);
        return lock;
      }
      if (!path_exists(path_))
        throw Error(ErrorKind::System,
                    formatted("cannot create {}: {}", path_.string(), error.message()), {},
                    error.value());
    } catch (const Error& failure) {
      const bool was_cleared = failure.kind() == ErrorKind::Conflict || !is_folder(draft.path());
      fs::remove_all(is_in_place ? path_ : draft.path(), error);
      if (is_in_place || !was_cleared || tries_left == 0) throw;
      continue;
    }
    fs::remove_all(draft.path(), error);
    return {};
  }
}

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

std::string read_token(const fs::path& path) {
  std::string token(trim(read_file(path, 4096).value_or("")));
  if (token.empty()) throw Error(ErrorKind::NotFound, "there is no token in " + path.string());
  return token;
}

void append_event(const fs::path& log, const Event& event) {
  append_to_file(log, to_json(event) + "\n");
}

std::vector<Evidence> log_evidence(const std::string& whose, const fs::path& log) {
  constexpr std::uintmax_t kBytes = 4096;
  constexpr std::size_t kLines = 12;
  std::error_code missing;
  const std::uintmax_t size = fs::file_size(log, missing);
  if (missing) return {};
  Strings lines = split(trim(read_file_at(log, size - std::min(size, kBytes), kBytes)), '\n');
  if (lines.empty()) return {};
  keep_last(lines, kLines);
  return {{"Last output of " + whose, {}, std::move(lines)}};
}

}  // namespace muster
