#include "worker/diagnosis/stalled_rank.h"

#include "worker/diagnosis/blockers.h"
#include "worker/diagnosis/exit_cause.h"
#include "worker/diagnosis/other_stacks.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

// /proc is sampled each second, so until then it tells of the time before the rank stopped.
constexpr Duration kTimeToTellActivity = 2500ms;

bool is_held_by_gpu(const RankView& view) {
  return view.is_heard() && !is_held(view) &&
         (view.probe->awaits_gpu || view.first_queued() != nullptr);
}

// A host that has run ahead of its GPU may be anywhere.
std::optional<Frame> stalled_at(const RankView& view) {
  const RankCall* queued = is_held_by_gpu(view) ? view.first_queued() : nullptr;
  if (queued != nullptr && queued->place) return queued->place;
  const Blocker* blocker = blocker_of(view);
  const bool is_exiting = blocker != nullptr && view.probe->stage != ScriptStage::Running;
  return is_exiting && blocker->place ? blocker->place : view.place();
}

bool is_gone(const RankView& view) {
  return view.has_ended() || (view.probe != nullptr && view.probe->gone > 0);
}

Activity activity_in_stall(const RankView& view) {
  const bool is_stale = view.timers.still < kTimeToTellActivity && !is_held(view) &&
                        view.activity() != Activity::Idle;
  return is_stale ? Activity::Unknown : view.activity();
}

// "idle in a DataLoader"
std::string state_of(const RankView& view) {
  const ProcessSnapshot* probe = view.probe;
  if (is_gone(view)) return "gone";
  if (is_held_by_gpu(view)) return "held up by a kernel on " + view.gpu();
  std::string state = describe(activity_in_stall(view));
  if (state.empty()) state = "held up";
  if (probe == nullptr) return state;
  if (const Blocker* blocker = blocker_of(view); blocker != nullptr && !is_held(view)) {
    const bool sleeps = blocker->kind == BlockerKind::Event || blocker->kind == BlockerKind::Lock ||
                        blocker->kind == BlockerKind::Queue;
    state = (sleeps ? "idle, waiting for " : "waiting for ") + describe(*blocker);
  }
  if (probe->silent && !probe->native && !is_held(view)) state += " with the GIL held";
  if (!probe->stack.doing.empty()) state += " in " + probe->stack.doing;
  if (probe->join && probe->join->leaving) return state + " in destroy_process_group";
  if (probe->stage != ScriptStage::Running && blocker_of(view) == nullptr)
    state += " on its way out";
  return state;
}

std::string hint_for(const RankView& view) {
  const std::string doing = view.probe != nullptr ? view.probe->stack.doing : "";
  if (view.activity() == Activity::Stopped) {
    return formatted("Let it go on with `kill -CONT {}`, or detach the debugger.",
                     view.probe != nullptr ? view.probe->pid : view.command->pid.value_or(0));
  }
  if (view.activity() == Activity::Uninterruptible)
    return "Look in `dmesg` on its node. It waits in the kernel, for a mount, a disk or a driver.";
  if (is_held_by_gpu(view)) return kHungKernelHint;
  if (doing == kInDebugger) return "It is at a breakpoint. The others go on when it does.";
  if (doing == kInDataLoader) {
    return "A worker has not delivered. One that is forked while a lock is held never will: try "
           "num_workers=0, or multiprocessing_context=\"spawn\".";
  }
  if (const Blocker* blocker = blocker_of(view)) return hint_for(*blocker);
  if (is_gone(view)) return "Make the same calls on every rank, to the end.";
  if (view.is_unobserved()) return kUnobservedHint;
  switch (activity_in_stall(view)) {
    case Activity::InIo:
      return "Check that its file, mount or server answers, unless the storage is just slow.";
    case Activity::Computing:
      return "Look for a loop with no end, unless this is an evaluation or other long work.";
    case Activity::Idle:
      return "See what should wake it. It sleeps, or waits for a lock, a queue or a process.";
    default: return "See what that line waits for, unless it is long work.";
  }
}

}  // namespace

bool is_held(const RankView& view) {
  return view.activity() == Activity::Stopped || view.activity() == Activity::Uninterruptible;
}

Verdict stalled(const AttemptSnapshot& snapshot, const std::vector<int>& culprits,
                const std::string& rest) {
  const auto groups = group_ranks(
      culprits, [&](int rank) { return "at" + aside(snapshot, stalled_at(snapshot.ranks[rank])); });
  const RankView& first = snapshot.ranks[groups.front().front()];
  Verdict verdict{.reason = Reason::RankStalled,
                  .culprits = culprits,
                  .message = formatted("{} {} {}{}.", name_ranks(snapshot, culprits),
                                       verb(culprits, "is", "are"), state_of(first), rest),
                  .hint = hint_for(first)};
  if (groups.size() > 1)
    verdict.message += formatted(" The line is that of {}.", naming(groups.front()));
  if (const auto holder = lock_holder(snapshot, first))
    verdict.message += formatted(" {} holds that lock.", name_ranks({*holder}));
  if (first.probe != nullptr && first.probe->raised) {
    const Raised& raised = *first.probe->raised;
    verdict.message +=
        formatted(" It has raised {}{}.", headline(raised), aside(snapshot, origin(raised)));
  }
  point_at(stalled_at(first), snapshot.spec.working_dir, verdict);
  point_at_stuck_worker(first, snapshot.spec.working_dir, verdict);
  return verdict;
}

Duration longest(const AttemptSnapshot& snapshot, const std::vector<int>& ranks,
                 Duration StallTimers::*kind) {
  Duration most = 0s;
  for (const int rank : ranks) most = std::max(most, snapshot.ranks[rank].timers.*kind);
  return most;
}

Duration shortest(const AttemptSnapshot& snapshot, const std::vector<int>& ranks,
                  Duration StallTimers::*kind) {
  Duration least = Duration::max();
  for (const int rank : ranks) least = std::min(least, snapshot.ranks[rank].timers.*kind);
  return least;
}

}  // namespace muster
