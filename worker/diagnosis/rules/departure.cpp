// A rank that has gone, or has left the world, while the others still need it.
#include "worker/diagnosis/exit_cause.h"
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

// For exit handlers, such as one that uploads the logs of the failure.
constexpr Duration kTimeToExit = 5s;

bool has_destroyed_its_world(const RankView& view) {
  return view.member != nullptr && view.member->join->state == JoinState::Left;
}

// Under `launch: node` a process can go and its command live on.
bool has_gone(const AttemptSnapshot& snapshot, const RankView& view) {
  if (view.probe == nullptr) return view.has_ended();
  const ProcessSnapshot& probe = *view.probe;
  if (probe.gone == 0 || probe.revivable) return false;
  return view.has_ended() ||
         (snapshot.spec.launch == LaunchMode::Node && (probe.elastic || &probe == view.member));
}

// Its script is over, though a thread or an exit handler keeps the process.
bool is_dying(const RankView& view) {
  const ProcessSnapshot* probe = view.probe;
  return probe != nullptr && probe->gone == 0 && !probe->revivable && probe->raised &&
         probe->raised->fatal && view.timers.still >= kTimeToExit &&
         (probe == view.member || probe->pid == view.command->pid);
}

bool will_never_join(const AttemptSnapshot& snapshot, const Wait& wait, const RankView& view) {
  const auto has_no_children = [&](int rank) { return snapshot.ranks[rank].probe->children == 0; };
  if (!std::all_of(wait.waiters.begin(), wait.waiters.end(), has_no_children)) return false;
  if (is_dying(view)) return true;
  if (!has_gone(snapshot, view)) return false;
  const bool has_joined =
      std::any_of(view.processes.begin(), view.processes.end(),
                  [](const ProcessSnapshot* it) { return it->join.has_value(); });
  // A launcher that has run its ranks once may run them again.
  if (!view.has_ended()) return !has_joined;
  // One that may have been through is to blame only when nobody else is late.
  return (view.probe != nullptr && !has_joined) ||
         std::all_of(wait.missing.begin(), wait.missing.end(),
                     [&](int rank) { return snapshot.ranks[rank].has_ended(); });
}

bool will_never_call(const AttemptSnapshot& snapshot, const Wait& wait, const RankView& view) {
  const ProcessSnapshot& waiter = *snapshot.ranks[wait.waiters.front()].member;
  const Join& world = *waiter.join;
  if (!waiter.complete && wait.channel->kind == ChannelKind::Pair) return false;
  if (view.member == nullptr || !view.member->complete || wait.call->guessed) return false;
  if (view.member->join->ordinal != world.ordinal) return false;
  // Its GPU may still come to a call that its host has made.
  const Channel* own = view.channel(wait.channel->id);
  if (own != nullptr && own->entered >= wait.call->number) return false;
  return has_gone(snapshot, view) || is_dying(view) ||
         (has_destroyed_its_world(view) && view.member->gone == 0);
}

std::optional<Frame> exit_place(const RankView& view) {
  if (view.probe == nullptr) return std::nullopt;
  const auto& exit = view.probe->exit;
  if (has_destroyed_its_world(view) && !(exit && exit->code)) return view.member->join->left_at;
  return exit ? exit->place : std::nullopt;
}

std::string how_it_left(const RankView& view) {
  if (view.probe == nullptr) return "exited with code 0";
  const ProcessSnapshot& probe = *view.probe;

  if (probe.exit && probe.exit->code) return formatted("called exit({})", *probe.exit->code);
  if (has_destroyed_its_world(view)) return "called destroy_process_group";
  return "finished";
}

// `need` completes "... while ".
Verdict verdict_on(const AttemptSnapshot& snapshot, const std::vector<int>& gone,
                   const std::string& need) {
  const RankView& first = snapshot.ranks[gone.front()];
  Verdict verdict{
      .reason = Reason::RankLeft,
      .culprits = gone,
      .message = formatted("{} {} while {}.", name_ranks(snapshot, gone), how_it_left(first), need),
      .hint =
          first.member == nullptr
              ? formatted("Call {} on every rank, even one that has no work.",
                          snapshot.is_native() ? "muster::Job()" : "init_process_group")
              : "Stop all ranks together: even out the batches, or broadcast the decision. Does "
                "this one have fewer batches, or stop early on a value of its own?"};
  point_at(exit_place(first), snapshot.spec.working_dir, verdict);
  if (first.probe == nullptr) return verdict;
  const bool is_killed = first.probe->gone > 0 && !first.probe->exit && !first.has_ended();
  if (has_failed(*first.probe) || is_dying(first) || is_killed) {
    verdict.reason = Reason::RankFailed;  // The rest is for a post-mortem to say.
  } else if (!first.command->last_output.empty()) {
    verdict.hint =
        "Let the error through. It printed a traceback, and then exited as if all was well.";
    const Strings& lines = first.command->last_output;
    verdict.evidence.push_back(
        {"Last output of " + naming({first.rank}),
         {first.rank},
         {lines.end() - std::min<std::ptrdiff_t>(std::ssize(lines), 8), lines.end()}});
  }
  return verdict;
}

// Only a C++ rank is sure to have recorded the call that failed.
std::string in_last_call(const ProcessSnapshot* victim) {
  if (victim == nullptr || !victim->native || victim->channels.empty()) return {};
  for (const RankCall& call : victim->channels.front().calls) {
    if (call.state != CallState::Done && call.number == victim->channels.front().entered)
      return " in " + call.op;
  }
  return {};
}

bool has_left_cleanly(const RankView& view) {
  const ProcessSnapshot* probe = view.probe;
  if (probe == nullptr)
    return view.has_ended() && view.command->exit().ok() && !view.command->stopped;
  if (probe->raised || has_failed(*probe)) return false;
  return probe->exit || has_destroyed_its_world(view);
}

}  // namespace

std::optional<Proof> needed_rank_gone(const AttemptSnapshot& snapshot, const Waits& waits) {
  std::optional<Proof> best;
  for (const Wait& wait : waits.all()) {
    std::vector<int> gone = wait.missing;
    std::erase_if(gone, [&](int rank) {
      const RankView& view = snapshot.ranks[rank];
      return !(wait.channel != nullptr ? will_never_call : will_never_join)(snapshot, wait, view);
    });
    if (gone.empty()) continue;
    if (wait.call != nullptr && !needs_every_member(*wait.call) && gone != wait.missing) continue;
    const bool is_lost = std::ranges::any_of(gone, [&](int rank) {
      const RankView& view = snapshot.ranks[rank];
      return is_dying(view) && (view.probe->elastic || view.probe->primary) &&
             !view.has_unknown_parent;
    });
    const std::string need = describe(snapshot, wait) + verb(gone, " for it", " for them");
    Proof proof{verdict_on(snapshot, gone, need), wait.waiters};
    if (!is_lost) proof.waiters = wait.waiters;
    if (keep_best(snapshot, best, std::move(proof))) break;
  }
  return best;
}

std::optional<Verdict> departed_rank(const AttemptSnapshot& snapshot) {
  std::vector<int> gone, bereft;
  for (const RankView& view : snapshot.ranks) {
    const bool has_raised = view.probe != nullptr && view.probe->raised;
    if (has_left_cleanly(view)) {
      gone.push_back(view.rank);
    } else if (has_raised || (view.command != nullptr && view.command->failed())) {
      bereft.push_back(view.rank);
    }
  }
  if (gone.empty() || bereft.empty()) return std::nullopt;
  const ProcessSnapshot* victim = snapshot.ranks[bereft.front()].probe;
  const auto place = victim != nullptr && victim->raised ? origin(*victim->raised) : std::nullopt;
  return verdict_on(snapshot, gone,
                    formatted("{} still needed {}{}{}", naming(bereft), verb(gone, "it", "them"),
                              in_last_call(victim), aside(snapshot, place)));
}

}  // namespace muster
