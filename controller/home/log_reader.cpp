#include "controller/home/log_reader.h"

#include <algorithm>

#include "jobspec/api/log_parts.h"

namespace muster {
namespace {

constexpr std::size_t kPiece = 64 << 10;
constexpr std::size_t kMostAtOnce = 256 << 10;
// Longer lines are broken. The ranks of a large job share a budget.
constexpr std::size_t kLongestLine = 1 << 20;
constexpr std::size_t kAllUnfinished = 16 << 20;

// Counts `lines` down by those that it passes.
std::uint64_t offset_of_tail(const fs::path& path, int& lines) {
  std::error_code error;
  const std::uint64_t size = fs::file_size(path, error);
  if (error || lines == 0) return error ? 0 : size;
  // The last byte belongs to the last line, even if it is the line's end.
  for (std::uint64_t end = size - std::min<std::uint64_t>(size, 1); end > 0;) {
    const std::uint64_t start = end - std::min<std::uint64_t>(end, kPiece);
    const std::string piece = read_file_at(path, start, end - start);
    for (std::size_t at = piece.size(); at > 0; --at) {
      if (piece[at - 1] == '\n' && --lines == 0) return start + at;
    }
    end = start;
  }
  if (size > 0) --lines;
  return 0;
}

}  // namespace

LogReader::LogReader(JobDirectory job, LogQuery query, std::function<bool()> job_is_over)
    : job_(std::move(job)),
      query_(query),
      job_is_over_(std::move(job_is_over)),
      over_(!query.follow) {
  if (const auto all = groups(); query_.tail && !all.empty()) {
    group_ = all.back();
    find_files();
    for (auto& [rank, file] : files_) seek_to_tail(file, *query_.tail);
  }
}

void LogReader::seek_to_tail(File& file, int lines) {
  for (std::size_t before = file.later_parts.size();; --before) {
    file.part = before == 0 ? 0 : file.later_parts[before - 1];
    file.offset = offset_of_tail(log_part(file.path, file.part), lines);
    if (lines == 0 || before == 0) return;
  }
}

std::vector<LogReader::Group> LogReader::groups() const {
  std::vector<Group> all;
  for (const int launch : job_.launches()) {
    if (launch < group_.launch) continue;
    all.push_back({launch, 0});
    for (const int attempt : job_.launch(launch).attempts()) all.push_back({launch, attempt});
  }
  return all;
}

void LogReader::find_files() {
  const LaunchDirectory launch = job_.launch(group_.launch);
  if (group_.attempt == 0) {
    for (const int node : query_.rank ? std::vector<int>{} : launch.nodes_with_setup_logs()) {
      files_.try_emplace(node,
                         File{launch.setup_log(node), LineJoiner(formatted("[setup {}] ", node))});
    }
  }
  for (const int rank : launch.ranks_with_logs(group_.attempt)) {
    if (query_.rank.value_or(rank) != rank) continue;
    files_.try_emplace(rank, File{launch.rank_log(group_.attempt, rank),
                                  LineJoiner(query_.rank ? "" : formatted("[rank {}] ", rank))});
  }
  if (files_.empty()) return;
  auto parts = later_log_parts(files_.begin()->second.path.parent_path());
  for (auto& [rank, file] : files_) file.later_parts = std::move(parts[file.path.filename()]);
}

// Returns whether the file may have more right now.
bool LogReader::read_file(File& file, std::string& lines) {
  const std::string piece = read_file_at(log_part(file.path, file.part), file.offset, kPiece);
  // The parts were listed before this read, so one that has a successor is complete.
  const auto next = std::upper_bound(file.later_parts.begin(), file.later_parts.end(), file.part);
  const bool has_next = next != file.later_parts.end();
  if (piece.empty() && has_next) {
    if (*next > file.part + 1 || !path_exists(log_part(file.path, file.part))) {
      file.joiner.finish(lines);
      file.joiner.add("[muster] Output was dropped here, to keep within `logLimit`.\n",
                      kLongestLine, false, lines);
    }
    file.part = *next;
    file.offset = 0;
  }
  if (piece.empty()) return has_next;
  file.offset += piece.size();
  file.joiner.add(piece,
                  std::clamp(kAllUnfinished / files_.size(), std::size_t{4096}, kLongestLine),
                  copies_bars_ && !over_, lines);
  return piece.size() == kPiece || has_next;
}

// While following, files take turns, so that a loud rank cannot starve the others. Otherwise each
// is read to its end. Returns whether there may be more right now.
bool LogReader::read_files(std::string& lines) {
  bool more = turn_ > 0 && query_.follow;
  for (auto file = files_.lower_bound(turn_); file != files_.end(); ++file) {
    turn_ = file->first;
    if (lines.size() >= kMostAtOnce) return true;
    more |= read_file(file->second, lines);
    if (more && !query_.follow) return true;
    if (!query_.follow) file->second.joiner.finish(lines);
  }
  turn_ = 0;
  return more;
}

void LogReader::finish_lines(std::string& lines) {
  for (auto& [rank, file] : files_) file.joiner.finish(lines);
  files_.clear();
}

std::optional<std::string> LogReader::next() {
  std::string lines;
  while (!done_) {
    // Looked at before reading: a group is complete once the next exists, or the job is over.
    const auto all = groups();
    const auto later = std::upper_bound(all.begin(), all.end(), group_);
    find_files();
    if (read_files(lines)) {
      if (lines.empty()) continue;
      return lines;
    }
    if (later != all.end()) {
      finish_lines(lines);
      group_ = *later;
      if (group_.attempt > 1) lines += formatted("[muster] attempt {}\n", group_.attempt);
    } else if (over_) {
      finish_lines(lines);
      done_ = true;
    } else {
      over_ = lines.empty() && job_is_over_();
      if (!over_) return lines;
    }
  }
  return lines.empty() ? std::nullopt : std::optional(lines);
}

std::string LogReader::live_line() {
  copies_bars_ = false;
  for (const auto& [rank, file] : files_) {
    if (std::string line = file.joiner.unfinished_line(); !line.empty()) return line;
  }
  return {};
}

LogReader read_logs(Controller& controller, const std::string& id, const LogQuery& query) {
  const JobSpec spec = controller.store().record(id).job.spec;
  check_log_query(spec, id, query);
  // A look brings the logs here from the host.
  if (spec.backend.capabilities().ships_files) controller.get(id);
  return {controller.store().directory(id), query,
          [&controller, id] { return is_final(controller.get(id).status->phase); }};
}

}  // namespace muster
