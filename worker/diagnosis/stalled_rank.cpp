#include "worker/diagnosis/stalled_rank.h"

#include "worker/diagnosis/exit_cause.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

bool is_held_by_gpu(const RankView& view) {
  return view.is_heard() && !is_held(view) &&
         (view.probe->awaits_gpu || view.first_queued() != nullptr);
}

// A host that has run ahead of its GPU may be anywhere.
std::optional<Frame> stalled_at(const RankView& view) {
  const RankCall* queued = is_held_by_gpu(view) ? view.first_queued() : nullptr;
  return queued != nullptr && queued->place ? queued->place : view.place();
}

bool is_gone(const RankView& view) {
  return view.has_ended() || (view.probe != nullptr && view.probe->gone > 0);
}

// "idle in a DataLoader"
std::string state_of(const RankView& view) {
  const ProcessSnapshot* probe = view.probe;
  if (is_gone(view)) return "gone";
  if (is_held_by_gpu(view)) return "held up by a kernel on " + view.gpu();
  std::string state = describe(view.activity());
  if (state.empty()) state = "busy";
  if (probe == nullptr) return state;
  if (probe->silent && !probe->native && !is_held(view)) state += " with the GIL held";
  if (!probe->stack.doing.empty()) state += " in " + probe->stack.doing;
  if (probe->join && probe->join->leaving) return state + " in destroy_process_group";
  if (probe->stage != ScriptStage::Running) state += " on its way out";
  return state;
}

std::string hint_for(const RankView& view) {
  const std::string doing = view.probe != nullptr ? view.probe->stack.doing : "";
  if (view.activity() == Activity::Stopped) {
    return formatted("Let it go on with `kill -CONT {}`, or detach the debugger.",
                     view.probe != nullptr ? view.probe->pid : view.command->pid.value_or(0));
  }
  if (view.activity() == Activity::Uninterruptible)
    return "It waits in the kernel, for a mount, a disk or a driver. Look in `dmesg` on its node.";
  if (is_held_by_gpu(view)) return kHungKernelHint;
  if (doing == kInDebugger) return "It is at a breakpoint. The others go on when it does.";
  if (doing == kInDataLoader) {
    return "A worker has not delivered. One that is forked while a lock is held never will: try "
           "num_workers=0, or multiprocessing_context=\"spawn\".";
  }
  if (is_gone(view)) return "Every rank must make the same calls, to the end.";
  if (view.is_unobserved()) return kUnobservedHint;
  if (view.activity() == Activity::InIo)
    return "If it is not just slow storage, see whether that file, mount or server answers.";
  if (view.activity() == Activity::Computing)
    return "An evaluation can take this long. If it is none, look for a loop with no end.";
  return "It sleeps, or waits for a lock, a queue or a process. See what should wake it.";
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
  if (first.probe != nullptr && first.probe->raised) {
    const Raised& raised = *first.probe->raised;
    verdict.message +=
        formatted(" It has raised {}{}.", headline(raised), aside(snapshot, origin(raised)));
  }
  point_at(stalled_at(first), snapshot.spec.working_dir, verdict);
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
