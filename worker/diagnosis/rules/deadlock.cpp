// Ranks that are blocked on different channels, each waiting for another.
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

constexpr std::size_t kMostWaitsNamed = 3;

// A broadcast can end without some members, so a rank counts only if all that it lacks are caught.
std::vector<int> caught_ranks(const AttemptSnapshot& snapshot, const Waits& waits,
                              bool for_certain) {
  std::vector<bool> caught(snapshot.size());
  for (int rank = 0; rank < snapshot.size(); ++rank) {
    caught[rank] = waits.is_blocked(rank) && !waits.of(rank)->missing.empty() &&
                   snapshot.ranks[rank].probe->complete &&
                   (!for_certain || has_no_way_out(snapshot.ranks[rank]));
  }
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const Wait& wait : waits.all()) {
      const auto is_caught = [&](int rank) { return caught[rank]; };
      if (std::all_of(wait.missing.begin(), wait.missing.end(), is_caught)) continue;
      for (const int rank : wait.waiters) {
        has_changed |= caught[rank];
        caught[rank] = false;
      }
    }
  }
  std::vector<int> ranks = all_ranks(snapshot);
  std::erase_if(ranks, [&](int rank) { return !caught[rank]; });
  return ranks;
}

}  // namespace

std::optional<Proof> circular_wait(const AttemptSnapshot& snapshot, const Waits& waits) {
  std::vector<int> caught = caught_ranks(snapshot, waits, true), waiters;
  // One rank that gets out may free all the others.
  if (caught.empty()) {
    caught = waiters = caught_ranks(snapshot, waits, false);
    std::erase_if(waiters, [&](int rank) { return has_no_way_out(snapshot.ranks[rank]); });
  }
  if (caught.empty()) return std::nullopt;
  // Those that nobody waits for only hang on to the circle.
  std::vector<bool> is_needed(snapshot.size());
  for (const int waiter : caught) {
    for (const int rank : waits.of(waiter)->missing) is_needed[rank] = true;
  }
  const auto groups = group_ranks(caught, [&](int rank) {
    const Wait& wait = *waits.of(rank);
    return is_needed[rank] ? formatted("{} {}", wait.channel->id, wait.call->number) : "";
  });
  Strings parts;
  for (const auto& group : groups) {
    const Wait& wait = *waits.of(group.front());
    if (parts.size() < kMostWaitsNamed)
      parts.push_back(describe(snapshot, wait) + " for " + naming(wait.missing));
  }
  Verdict verdict{
      .reason = Reason::CollectiveMismatch,
      .culprits = minority(groups),
      .message = "The ranks wait for each other: " + join(parts, "; ") + ".",
      .hint =
          "Make the calls in the same order on every rank, across all groups; new_group counts "
          "too. Of two ranks that exchange, one must send first, or both use isend."};
  const int first = groups.front().front();
  const auto& place = waits.of(first)->call->place;
  point_at(place ? place : snapshot.ranks[first].place(), snapshot.spec.working_dir, verdict);
  return Proof{verdict, caught, waiters};
}

}  // namespace muster
