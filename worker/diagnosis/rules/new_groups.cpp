// Ranks that did not all call new_group for the same groups in the same order. PyTorch names a
// group by counting those calls, so its members then look for each other under different names.
#include <set>

#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

const NewGroup* group_named(const RankView& view, const std::string& name) {
  if (view.member == nullptr) return nullptr;
  const auto& made = view.member->new_groups;
  const auto found = std::ranges::find(made, name, &NewGroup::name);
  return found == made.end() ? nullptr : &*found;
}

std::string members_text(const NewGroup& group) {
  const auto more = group.size - std::ssize(group.ranks);
  return naming(group.ranks) + (more > 0 ? formatted(" and {} more", more) : "");
}

// NCCL's members meet only in their first call, and gloo's may have met the wrong ranks.
bool is_held_in_group(const RankView& view) {
  if (view.member == nullptr || view.member->new_groups.empty()) return false;
  const auto is_at_its_start = [&](const Channel& it) {
    const RankCall* first = it.call(1);
    return it.kind == ChannelKind::Group && !contains(it.id, ":0/") && first != nullptr &&
           first->state != CallState::Done;
  };
  return !view.member->new_groups.back().formed ||
         std::ranges::any_of(view.member->channels, is_at_its_start);
}

// Whether some rank's group of that name has a member that knows another group by it.
bool is_crossed(const AttemptSnapshot& snapshot, const std::string& name) {
  return std::ranges::any_of(snapshot.ranks, [&](const RankView& view) {
    const NewGroup* own = group_named(view, name);
    if (own == nullptr || std::ranges::count(own->ranks, view.rank) == 0) return false;
    return std::ranges::any_of(snapshot.members_of({.id = name, .members = own->ranks}),
                               [&](int member) {
                                 const NewGroup* theirs = group_named(snapshot.ranks[member], name);
                                 return theirs != nullptr && theirs->ranks != own->ranks;
                               });
  });
}

bool is_on_crossed_group(const AttemptSnapshot& snapshot, const Wait& wait) {
  if (wait.waiters.empty() || wait.channel == nullptr) return false;
  const auto& made = snapshot.ranks[wait.waiters.front()].member->new_groups;
  return std::ranges::any_of(made, [&](const NewGroup& it) {
    const bool is_in = wait.channel->id.ends_with(":" + it.name + "/gloo") ||
                       (!it.formed && wait.call->detail == it.name);
    return is_in && is_crossed(snapshot, it.name);
  });
}

Verdict verdict_on_groups(const AttemptSnapshot& snapshot, const std::string& name,
                          std::vector<std::vector<int>> sides) {
  const auto made_by = [&](const std::vector<int>& side) -> const NewGroup& {
    return *group_named(snapshot.ranks[side.front()], name);
  };
  Verdict verdict{.reason = Reason::CollectiveMismatch,
                  .culprits = minority(sides),
                  .hint =
                      "Call new_group on every rank, for every group and in the same order, even "
                      "on ranks that are not its members."};
  // The call that some ranks left out is likelier to be of the smaller group.
  std::ranges::stable_sort(sides, {}, [&](const auto& it) { return made_by(it).size; });
  const auto part = [&](const std::vector<int>& side) {
    return formatted("{} called new_group for {}{}", naming(side), members_text(made_by(side)),
                     aside(snapshot, made_by(side).place));
  };
  verdict.message = sentence(
      formatted("{} while {}, as the script's group {}", part(sides[0]), part(sides[1]), name));
  point_at(made_by(sides[0]).place, snapshot.spec.working_dir, verdict);
  return verdict;
}

}  // namespace

std::optional<Verdict> differing_groups(const AttemptSnapshot& snapshot) {
  if (std::ranges::none_of(snapshot.ranks, is_held_in_group)) return std::nullopt;
  std::set<std::int64_t> numbers;
  for (const RankView& view : snapshot.ranks) {
    if (view.member == nullptr) continue;
    for (const NewGroup& group : view.member->new_groups) {
      if (const auto number = parse_integer(group.name)) numbers.insert(*number);
    }
  }
  for (const std::int64_t number : numbers) {
    const std::string name = std::to_string(number);
    auto sides = group_ranks(all_ranks(snapshot), [&](int rank) {
      const NewGroup* group = group_named(snapshot.ranks[rank], name);
      return group == nullptr ? "" : members_text(*group);
    });
    if (sides.size() > 1) return verdict_on_groups(snapshot, name, std::move(sides));
  }
  return std::nullopt;
}

// gloo has connected ranks of different groups, so a call may hang that all its members have made.
std::optional<Proof> crossed_groups(const AttemptSnapshot& snapshot, const Waits& waits) {
  Proof proof{};
  for (const RankView& view : snapshot.ranks) {
    if (view.has_ended()) continue;
    if (!waits.is_blocked(view.rank) || view.activity() != Activity::Idle) return std::nullopt;
    proof.witnesses.push_back(view.rank);
    // One rank that gets out may free all the others.
    if (!has_no_way_out(view)) proof.waiters.push_back(view.rank);
  }
  const auto is_stuck = [&](const Wait& it) { return is_on_crossed_group(snapshot, it); };
  auto verdict =
      std::ranges::any_of(waits.all(), is_stuck) ? differing_groups(snapshot) : std::nullopt;
  if (!verdict) return std::nullopt;
  proof.verdict = std::move(*verdict);
  return proof;
}

}  // namespace muster
