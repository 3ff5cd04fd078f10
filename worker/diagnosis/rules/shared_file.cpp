// Ranks that overwrite one file, from one line and at one step.
#include <tuple>

#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {

std::optional<Verdict> shared_file(const AttemptSnapshot& snapshot) {
  // On two hosts, one path may be two disks.
  using Key = std::tuple<std::string_view, std::string_view, std::int64_t, int>;
  std::map<Key, std::pair<const FileWrite*, std::vector<int>>> writers;
  for (const RankView& view : snapshot.ranks) {
    if (view.steps == 0) continue;
    for (const FileWrite& write : view.signs().writes) {
      auto& [seen, ranks] =
          writers[{view.host, write.path, write.step, write.place ? write.place->line : 0}];
      seen = &write;
      if (ranks.empty() || ranks.back() != view.rank) ranks.push_back(view.rank);
    }
  }
  for (const auto& [key, found] : writers) {
    const auto& [write, ranks] = found;
    if (ranks.size() < 2) continue;
    const std::string start = snapshot.spec.working_dir + "/";
    const std::string name = write->path.substr(write->path.starts_with(start) ? start.size() : 0);
    Verdict verdict{
        .reason = Reason::SharedFile,
        .culprits = ranks,
        .message = formatted("{} write the same file, {}. It may end up torn, or hold only the "
                             "last one's.",
                             name_ranks(ranks), shorten(printable(name), 200)),
        .hint = "Write it only `if rank == 0`, or put the rank in its name."};
    point_at(write->place, snapshot.spec.working_dir, verdict);
    return verdict;
  }
  return std::nullopt;
}

}  // namespace muster
