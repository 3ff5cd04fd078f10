#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

constexpr std::size_t kLongestList = 80;

std::string file_and_line(const Frame& frame, const std::string& working_dir) {
  std::string_view file = frame.file;
  if (!working_dir.empty() && file.starts_with(working_dir + "/"))
    file.remove_prefix(working_dir.size() + 1);
  if (file.starts_with("./")) file.remove_prefix(2);
  const auto installed = file.rfind("-packages/");
  if (installed != std::string_view::npos) file.remove_prefix(installed + 10);
  return formatted("{}:{}", file, frame.line);
}

}  // namespace

std::string name_ranks(const std::vector<int>& ranks) {
  return (ranks.size() == 1 ? "Rank " : "Ranks ") + shorten(ranges(ranks), kLongestList);
}

std::string name_ranks(const AttemptSnapshot& snapshot, const std::vector<int>& ranks) {
  const std::string& host = snapshot.ranks[ranks.front()].host;
  const bool shared = std::all_of(ranks.begin(), ranks.end(),
                                  [&](int rank) { return snapshot.ranks[rank].host == host; });
  return name_ranks(ranks) +
         (shared && snapshot.topology.node_count() > 1 && !host.empty() ? " on " + host : "");
}

std::string naming(const std::vector<int>& ranks) { return lowercase(name_ranks(ranks)); }

const char* verb(const std::vector<int>& ranks, const char* one, const char* several) {
  return ranks.size() == 1 ? one : several;
}

std::string location_of(const Frame& frame, const std::string& working_dir) {
  return file_and_line(frame, working_dir) +
         (frame.function.empty() ? "" : " in " + frame.function);
}

std::string aside(const AttemptSnapshot& snapshot, const std::optional<Frame>& frame) {
  return frame ? " (" + file_and_line(*frame, snapshot.spec.working_dir) + ")" : "";
}

void point_at(const std::optional<Frame>& frame, const std::string& working_dir, Verdict& verdict) {
  if (!frame) return;
  verdict.location = location_of(*frame, working_dir);
  verdict.source = frame->source;
}

std::string describe(Activity activity) {
  switch (activity) {
    case Activity::Computing: return "computing";
    case Activity::InIo: return "in I/O";
    case Activity::Idle: return "idle";
    case Activity::Stopped: return "stopped by a signal or a debugger";
    case Activity::Uninterruptible: return "in uninterruptible I/O (state D)";
    default: return {};
  }
}

std::string in_thread(const RankCall& call) {
  return call.thread.empty() ? ""
                             : " in the thread " + shorten(printable(call.thread), kLongestList);
}

std::string describe(const AttemptSnapshot& snapshot, const Wait& wait) {
  const bool has_place = wait.call != nullptr && wait.call->place;
  return formatted(
      "{} {} in {}{}{}", naming(wait.waiters), verb(wait.waiters, "waits", "wait"), wait.name(),
      wait.call != nullptr ? in_thread(*wait.call) : "",
      aside(snapshot, has_place ? wait.call->place : snapshot.ranks[wait.waiters.front()].place()));
}

std::vector<int> minority(const std::vector<std::vector<int>>& groups) {
  const std::size_t count = groups.size();
  const bool has_majority = count > 1 && groups[count - 1].size() > groups[count - 2].size();
  std::vector<int> ranks;
  for (std::size_t index = 0; index < (has_majority ? count - 1 : count); ++index)
    ranks.insert(ranks.end(), groups[index].begin(), groups[index].end());
  std::sort(ranks.begin(), ranks.end());
  return ranks;
}

const char* memory_settings(const AttemptSnapshot& snapshot) {
  return snapshot.is_native() ? "the batch size"
                              : "the batch size or the number of DataLoader workers";
}

std::vector<int> all_ranks(const AttemptSnapshot& snapshot) { return snapshot.members_of({}); }

}  // namespace muster
