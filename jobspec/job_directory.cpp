#include "jobspec/job_directory.h"

#include "common/crypto.h"

namespace muster {

fs::path LaunchDirectory::setup_log(int node) const {
  return path_ / formatted("setup-{}.log", node);
}

fs::path LaunchDirectory::rank_log(int attempt, int rank) const {
  return path_ / formatted("attempt-{}/rank-{}.log", attempt, rank);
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

Fd JobDirectory::create(const JobRecord& job, const std::optional<Receipt>& receipt) const {
  const JobDirectory draft(path_.parent_path() / (".new-" + random_name(10)));
  std::error_code taken;
  try {
    make_directories(draft.path());
    Fd lock = try_lock(draft.submitting());
    replace_file(draft.token(), random_token() + "\n");
    append_event(draft.events(),
                 Event::normal("Submitted", "Submitted on " + job.host + ".", job.submit_time));
    if (receipt) write_record(draft.receipt(), *receipt);
    write_record(draft.record(), job, Sync::Yes);
    fs::rename(draft.path(), path_, taken);
    if (!taken) return lock;
    if (!path_exists(path_)) throw fs::filesystem_error("cannot create", path_, taken);
  } catch (const std::exception&) {
    fs::remove_all(draft.path(), taken);
    throw;
  }
  fs::remove_all(draft.path(), taken);
  return {};
}

std::string read_token(const fs::path& path) {
  std::string token(trim(read_file(path, 4096).value_or("")));
  if (token.empty()) throw Error(Fault::NotFound, "there is no token in " + path.string());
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
  Words lines = split(trim(read_file_at(log, size - std::min(size, kBytes), kBytes)), '\n');
  if (lines.empty()) return {};
  if (lines.size() > kLines) lines.erase(lines.begin(), lines.end() - kLines);
  return {{"Last output of " + whose, {}, std::move(lines)}};
}

}  // namespace muster
