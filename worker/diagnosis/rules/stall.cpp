// A rank that holds the job up, for a cause that proves nothing.
#include "worker/diagnosis/blockers.h"
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/stalled_rank.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

// A pause counts as a stop only if it is this many times a usual step.
constexpr double kStepsInAPause = 5;

// Before its first step a script has much to do, so time at work counts for less, and for nothing
// unless it has joined a world.
Duration pause_of(const RankView& view) {
  const ProcessSnapshot* probe = view.probe;
  if (view.steps == 0) return std::max(view.timers.idle, probe->join ? view.timers.still / 6 : 0s);
  const double usual = probe != nullptr && probe->pace ? probe->pace->step_seconds : 0;
  const bool is_usual =
      std::chrono::duration<double>(view.timers.still).count() < kStepsInAPause * usual;
  return is_usual ? 0s : view.timers.still;
}

// Everybody has come, or they wait for each other in a way that proves nothing.
Stall stall_of_all(const AttemptSnapshot& snapshot, const Waits& waits, const Wait& wait) {
  const auto waiters =
      ranks_that(snapshot, [&](const RankView& it) { return waits.of(it.rank) != nullptr; });
  Strings parts;
  for (const Wait& it : waits.all()) {
    if (!it.waiters.empty() && parts.size() < 3) parts.push_back(describe(snapshot, it));
  }
  const bool is_unobserved = std::ranges::any_of(snapshot.ranks, &RankView::is_unobserved);
  const auto silent = ranks_that(snapshot, [](const RankView& it) { return it.is_silent(); });
  if (!silent.empty())
    parts.push_back(formatted("{} {} the GIL, and cannot be asked", naming(silent),
                              verb(silent, "holds", "hold")));
  // Ranks that are a call ahead of those are only waiting for them.
  const bool all_have_come = std::ranges::any_of(
      waits.all(), [](const Wait& it) { return !it.waiters.empty() && it.missing.empty(); });
  Verdict verdict{
      .reason = Reason::RankStalled,
      .message = "No rank can be singled out: " + join(parts, "; ") + ".",
      .hint = is_unobserved     ? kUnobservedHint
              : !silent.empty() ? "Start with the ranks that hold the GIL. On a GPU, look for a "
                                  "hung kernel in `nvidia-smi` and `dmesg`."
              : all_have_come
                  ? "Check that the ranks pass the same shapes and types, as "
                    "TORCH_DISTRIBUTED_DEBUG=DETAIL does. All have made the call, and a large one "
                    "may just need longer."
                  : "Use the groups in the same order on every rank. They wait for each other."};
  const bool has_place = wait.call != nullptr && wait.call->place;
  point_at(has_place ? wait.call->place : snapshot.ranks[wait.waiters.front()].place(),
           snapshot.spec.working_dir, verdict);
  const Duration lasted = shortest(snapshot, waiters, &StallTimers::still);
  return {differing_groups(snapshot).value_or(verdict), lasted, lasted};
}

// Every other member has seen its GPU come to the call. With several such, some may be victims.
std::vector<int> only_unconfirmed(const AttemptSnapshot& snapshot, const Wait& wait) {
  if (wait.channel == nullptr || wait.channel->backend != "nccl") return {};
  std::vector<int> ranks = snapshot.members_of(*wait.channel);
  std::erase_if(ranks, [&](int rank) { return !snapshot.ranks[rank].is_silent(); });
  return ranks.size() == 1 ? ranks : std::vector<int>{};
}

// One that waits for a key or a file lock is taken for a victim, if another may be what it waits
// for.
std::vector<int> without_victims(const AttemptSnapshot& snapshot, std::vector<int> ranks) {
  const auto is_victim = [&](int rank) { return may_wait_for_peer(snapshot.ranks[rank]); };
  if (!std::ranges::all_of(ranks, is_victim)) std::erase_if(ranks, is_victim);
  return ranks;
}

// A lock may be an outsider's, and its holder may be at work for hours. Then the job goes on.
Duration time_without_hope(const AttemptSnapshot& snapshot, const std::vector<int>& ranks) {
  const auto waits_for = [&](int rank, BlockerKind kind) {
    const Blocker* blocker = blocker_of(snapshot.ranks[rank]);
    return blocker != nullptr && blocker->kind == kind;
  };
  const auto waits_for_peer = [&](int rank) {
    return (snapshot.size() > 1 && waits_for(rank, BlockerKind::Store)) ||
           lock_holder(snapshot, snapshot.ranks[rank]).has_value();
  };
  const auto has_child_at_work = [&](int rank) {
    return waits_for(rank, BlockerKind::Child) || waits_for(rank, BlockerKind::Future);
  };
  if (std::ranges::none_of(ranks, waits_for_peer) || std::ranges::any_of(ranks, has_child_at_work))
    return 0s;
  return shortest(snapshot, ranks, &StallTimers::idle);
}

// Those that it lacks and that wait for nobody themselves. One that is frozen has made the call,
// but does not do its part.
std::vector<int> causes_of(const AttemptSnapshot& snapshot, const Waits& waits, const Wait& wait) {
  std::vector<int> causes = wait.missing;
  if (causes.empty()) {
    causes = wait.channel != nullptr ? snapshot.members_of(*wait.channel) : all_ranks(snapshot);
    std::erase_if(causes, [&](int rank) { return !is_held(snapshot.ranks[rank]); });
    if (causes.empty()) causes = only_unconfirmed(snapshot, wait);
  }
  std::erase_if(causes, [&](int rank) {
    return waits.of(rank) != nullptr && !is_held(snapshot.ranks[rank]);
  });
  // A rank that cannot be seen may be waiting too.
  const auto is_unseen = [&](int rank) {
    return snapshot.ranks[rank].probe == nullptr || snapshot.ranks[rank].is_unobserved();
  };
  if (!std::all_of(causes.begin(), causes.end(), is_unseen)) std::erase_if(causes, is_unseen);
  return without_victims(snapshot, std::move(causes));
}

}  // namespace

std::optional<Stall> awaited_rank(const AttemptSnapshot& snapshot, const Waits& waits) {
  const Wait* chosen = nullptr;
  std::vector<int> culprits;
  Duration waited = 0s;
  for (const Wait& wait : waits.all()) {
    if (wait.waiters.empty()) continue;
    const auto causes = causes_of(snapshot, waits, wait);
    const Duration lasted = longest(snapshot, wait.waiters, &StallTimers::still);
    if (chosen != nullptr &&
        std::pair(!causes.empty(), lasted) <= std::pair(!culprits.empty(), waited))
      continue;
    chosen = &wait;
    culprits = causes;
    waited = lasted;
  }
  if (chosen == nullptr) return std::nullopt;
  if (culprits.empty()) return stall_of_all(snapshot, waits, *chosen);
  const std::string rest =
      ", while " + describe(snapshot, *chosen) + verb(culprits, " for it", " for them");
  Verdict verdict = stalled(snapshot, culprits, rest);
  if (const RankView& first = snapshot.ranks[culprits.front()];
      chosen->missing.empty() && !is_held(first)) {
    verdict.message += formatted(
        " Its host has made the call. Only {} is not known to have come to it.", first.gpu());
    verdict.hint = kHungKernelHint;
  }
  const bool has_place = chosen->call != nullptr && chosen->call->place;
  const std::string where =
      chosen->name() + aside(snapshot, has_place ? chosen->call->place
                                                 : snapshot.ranks[chosen->waiters.front()].place());
  // One that still makes steps or calls is on its way.
  return Stall{.verdict = verdict,
               .lasted = waited,
               .without_hope = std::min(waited, longest(snapshot, culprits, &StallTimers::still)),
               .paused = chosen->waiters,
               .paused_in = where,
               .has_victims = true};
}

std::optional<Stall> held_process(const AttemptSnapshot& snapshot, const Waits& /*waits*/) {
  const auto ranks =
      ranks_that(snapshot, [](const RankView& view) { return !view.has_ended() && is_held(view); });
  if (ranks.empty()) return std::nullopt;
  return Stall{stalled(snapshot, ranks, ""), longest(snapshot, ranks, &StallTimers::held)};
}

std::optional<Stall> stopped_steps(const AttemptSnapshot& snapshot, const Waits& /*waits*/) {
  const auto ranks = ranks_that(snapshot, [&](const RankView& view) {
    const ProcessSnapshot* probe = view.probe;
    if (view.has_ended() || probe == nullptr) return !view.has_ended() && view.steps > 0;
    return probe->gone == 0 && probe->stage == ScriptStage::Running &&
           !is_launcher(snapshot.spec, *probe) &&
           (!probe->join || probe->join->state != JoinState::Left);
  });
  if (ranks.empty()) return std::nullopt;
  Duration pause = Duration::max();
  for (const int rank : ranks) pause = std::min(pause, pause_of(snapshot.ranks[rank]));
  const std::int64_t steps = snapshot.ranks[ranks.front()].steps;
  const std::string since = steps > 0 ? formatted("since step {}", steps) : "yet";
  // Most of them may be waiting for one, and naming them all would blame the victims.
  const auto is_unobserved = [&](int rank) { return snapshot.ranks[rank].is_unobserved(); };
  if (ranks.size() > 1 && std::ranges::any_of(ranks, is_unobserved)) {
    return Stall{{.reason = Reason::RankStalled,
                  .message = formatted("No rank has made a step {}.", since),
                  .hint = kUnobservedHint},
                 pause};
  }
  const std::vector<int> culprits = without_victims(snapshot, ranks);
  std::string rest = formatted(", and {} made no step {}", verb(culprits, "has", "have"), since);
  const auto victim = std::ranges::mismatch(ranks, culprits).in1;
  if (victim != ranks.end()) {
    const RankView& view = snapshot.ranks[*victim];
    rest = formatted(", while {} waits for {}{}", naming({view.rank}), describe(*blocker_of(view)),
                     aside(snapshot, view.place()));
  }
  // A slow start says nothing of the pauses between steps.
  return Stall{.verdict = stalled(snapshot, culprits, rest),
               .lasted = pause,
               .without_hope = time_without_hope(snapshot, ranks),
               .paused = steps > 0 ? ranks : std::vector<int>{},
               .has_victims = victim != ranks.end()};
}

}  // namespace muster
