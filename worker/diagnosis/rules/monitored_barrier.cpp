// monitored_barrier raises on the ranks that came to it. The cause is a rank that did not.
#include "common/text/pattern.h"
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/stalled_rank.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

bool gave_up_barrier(const RankView& view) {
  return view.member != nullptr && view.member->raised &&
         contains(view.member->raised->text, "monitoredBarrier");
}

const Channel* barrier_of(const RankView& victim) {
  const auto place = victim.member->raised->stack.place();
  const Channel* found = nullptr;
  for (const Channel& channel : victim.member->channels) {
    if (!channel.id.ends_with(" monitored_barrier")) continue;
    const RankCall* last = channel.call(channel.entered);
    const bool is_there =
        place && last != nullptr && last->place && last->place->line == place->line;
    if (found == nullptr || is_there) found = &channel;
  }
  return found;
}

// The group's first rank names those that it missed, by their numbers in the group.
std::vector<int> named_as_late(const std::string& text, const std::vector<int>& members) {
  static const RE2 named(R"(Ranks? ([\d, ]+) failed to pass monitoredBarrier)");
  std::string numbers;
  std::vector<int> ranks;
  if (!RE2::PartialMatch(text, named, &numbers)) return ranks;
  for (const auto& number : split(numbers, ',')) {
    const auto index = parse_integer(trim(number));
    if (index && *index < std::ssize(members)) ranks.push_back(members[*index]);
  }
  return ranks;
}

}  // namespace

std::optional<Verdict> late_for_barrier(const AttemptSnapshot& snapshot) {
  const auto victims = ranks_that(snapshot, gave_up_barrier);
  if (victims.empty()) return std::nullopt;
  const RankView& victim = snapshot.ranks[victims.front()];
  const Channel* barrier = barrier_of(victim);
  if (barrier == nullptr) return std::nullopt;
  const std::vector<int> members = snapshot.members_of(*barrier);
  std::vector<int> late = named_as_late(victim.member->raised->text, members);
  if (late.empty() && !members.empty() && members.front() != victim.rank) late = {members.front()};
  // One that has gone was not just late.
  std::erase_if(late, [&](int rank) {
    const ProcessSnapshot* probe = snapshot.ranks[rank].probe;
    return probe == nullptr || (probe->gone > 0 && !probe->stopped && !probe->raised) ||
           (probe->join && probe->join->state == JoinState::Left);
  });
  if (late.empty()) return std::nullopt;
  Verdict verdict{.reason = Reason::RankStalled,
                  .culprits = late,
                  .message = formatted("{} did not come to monitored_barrier{} in time, and {} "
                                       "gave up waiting.",
                                       name_ranks(snapshot, late),
                                       aside(snapshot, victim.member->raised->stack.place()),
                                       naming({victim.rank})),
                  .hint =
                      "See what holds it up at this line. If it only needed longer, raise the "
                      "barrier's `timeout`."};
  point_at(snapshot.ranks[late.front()].place(), snapshot.spec.working_dir, verdict);
  return verdict;
}

}  // namespace muster
