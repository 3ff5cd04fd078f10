// A rank that has done its work, and does not end.
#include "worker/diagnosis/blockers.h"
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/stalled_rank.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

constexpr Duration kUsualExit = 3s;

bool is_leaving(const RankView& view) {
  const ProcessSnapshot* probe = view.probe;
  return probe != nullptr && probe->gone == 0 && probe->join && probe->join->leaving;
}

// A helper's world says nothing of its parent, which may be at work.
bool has_left(const RankView& view) {
  const ProcessSnapshot* joined = view.member;
  if (joined == nullptr && view.probe != nullptr && view.probe->primary) joined = view.probe;
  return joined != nullptr && joined->join && joined->join->state == JoinState::Left;
}

// On a busy machine, unloading PyTorch takes long, so time at work counts for less. But NCCL spins
// while it waits, and a thread that keeps the process alive is no part of an ordinary exit.
Duration time_stuck_in_exit(const RankView& view) {
  const auto is_nccl = [](const Channel& it) { return it.backend == "nccl"; };
  const bool is_ordinary =
      view.probe->stack.thread.empty() && std::ranges::none_of(view.probe->channels, is_nccl);
  const StallTimers& timers = view.timers;
  return is_ordinary ? std::max(timers.idle, timers.still / 6) : timers.still;
}

}  // namespace

std::optional<Stall> stuck_teardown(const AttemptSnapshot& snapshot, const Waits& waits) {
  const auto ranks = ranks_that(snapshot, [&](const RankView& view) {
    return is_leaving(view) && waits.of(view.rank) == nullptr && view.timers.still >= kUsualExit;
  });
  if (ranks.empty()) return std::nullopt;
  const auto late = ranks_that(
      snapshot, [](const RankView& view) { return !has_left(view) && !view.has_ended(); });
  // A process that destroys a world of its own does not wait for the job's ranks.
  const auto is_member = [&](int rank) {
    return snapshot.ranks[rank].probe == snapshot.ranks[rank].member;
  };
  const std::string absence =
      late.empty() || !std::ranges::all_of(ranks, is_member)
          ? ""
          : formatted(", which {} {} not called", naming(late), verb(late, "has", "have"));
  Verdict verdict = stalled(snapshot, ranks, absence);
  const RankView& first = snapshot.ranks[ranks.front()];
  if (!is_held(first) && !first.probe->awaits_gpu && first.first_queued() == nullptr) {
    verdict.hint =
        "Wait for each asynchronous call, free CUDA graphs that hold calls, and destroy the group "
        "on all ranks together. It waits for calls that have not ended, and NCCL may wait for the "
        "other ranks.";
  }
  if (verdict.location.empty())
    point_at(first.probe->join->left_at, snapshot.spec.working_dir, verdict);
  const Duration lasted = longest(snapshot, ranks, &StallTimers::still);
  // Those that are still at work will come.
  return Stall{verdict, lasted, late.empty() ? lasted : 0s};
}

std::optional<Stall> stuck_exit(const AttemptSnapshot& snapshot, const Waits& waits) {
  const auto ranks = ranks_that(snapshot, [&](const RankView& view) {
    return view.probe != nullptr && view.probe->gone == 0 && waits.of(view.rank) == nullptr &&
           view.probe->stage != ScriptStage::Running && !is_launcher(snapshot.spec, *view.probe) &&
           time_stuck_in_exit(view) >= kUsualExit;
  });
  if (ranks.empty()) return std::nullopt;
  const Blocker* blocker = blocker_of(snapshot.ranks[ranks.front()]);
  // A pool's own thread only stands for its children.
  const bool is_explained = blocker != nullptr && (blocker->kind == BlockerKind::Child ||
                                                   blocker->kind == BlockerKind::UnreadQueue);
  const std::string thread = is_explained ? "" : snapshot.ranks[ranks.front()].probe->stack.thread;
  Verdict verdict = stalled(
      snapshot, ranks,
      thread.empty() ? ": its script has ended, and the process has not"
                     : formatted(": its script has ended, and the thread {} has not", thread));
  if (!thread.empty()) {
    verdict.hint =
        "Tell this thread to stop, or start it with daemon=True. Python waits for every "
        "thread that is no daemon.";
  } else if (!is_explained) {
    verdict.hint =
        "Call destroy_process_group, and stop what the script has started. An exit "
        "handler, a child process or a destructor has not ended.";
  }
  Duration lasted = 0s;
  for (const int rank : ranks) lasted = std::max(lasted, time_stuck_in_exit(snapshot.ranks[rank]));
  // One that is at work may be saving the results.
  return Stall{verdict, lasted, longest(snapshot, ranks, &StallTimers::idle)};
}

}  // namespace muster
