#include "worker/diagnosis/other_stacks.h"

#include <csignal>

#include "common/sequences.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

constexpr std::size_t kMostLinesOfAStack = 4;

// A library's frame is shown if it is the innermost, since it tells what the line waits for.
Strings lines_of_stack(const Stack& stack, const std::string& working_dir) {
  Strings lines;
  for (const Frame& frame : stack.frames) {
    lines.push_back(location_of(frame, working_dir) +
                    (frame.source.empty() ? "" : ": " + frame.source));
  }
  keep_last(lines, kMostLinesOfAStack);
  return lines;
}

const LoaderWorker* worker_of(const RankView& view) {
  const bool has_one = view.probe != nullptr && view.probe->others && view.probe->others->worker;
  return has_one ? &*view.probe->others->worker : nullptr;
}

std::string hint_for_worker(const LoaderWorker& worker) {
  switch (worker.activity) {
    case Activity::Stopped: return formatted("Let it go on with `kill -CONT {}`.", worker.pid);
    case Activity::Computing:
      return "If that sample is not just slow, look for a loop with no end.";
    case Activity::InIo:
    case Activity::Uninterruptible:
      return "If it is not just slow storage, see whether that file, mount or server answers.";
    default:
      return "Try multiprocessing_context=\"spawn\", or num_workers=0. A forked worker inherits "
             "locks that are held, and thread pools such as OpenMP's without their threads.";
  }
}

}  // namespace

std::vector<Evidence> other_stacks(int rank, const OtherStacks& stacks,
                                   const std::string& working_dir) {
  std::vector<Evidence> evidence;
  const auto add = [&](const std::string& title, Strings lines) {
    if (!lines.empty())
      evidence.push_back({title + " of " + naming({rank}), {rank}, std::move(lines)});
  };
  add("Native frames under the line", stacks.native_frames);
  if (stacks.worker) {
    add(formatted("DataLoader worker (pid {})", stacks.worker->pid),
        lines_of_stack(stacks.worker->stack, working_dir));
    add("Native frames in that worker", stacks.worker->native_frames);
  }
  for (const Stack& thread : stacks.threads)
    add(thread.thread.empty() ? "A thread" : "Thread " + thread.thread,
        lines_of_stack(thread, working_dir));
  if (!stacks.unread.empty()) add("Native frames are missing from the stacks", {stacks.unread});
  return evidence;
}

std::vector<Evidence> other_stacks(const AttemptSnapshot& snapshot,
                                   const std::vector<int>& culprits) {
  if (culprits.empty() || culprits[0] >= snapshot.size()) return {};
  const ProcessSnapshot* probe = snapshot.ranks[culprits[0]].probe;
  if (probe == nullptr || !probe->others) return {};
  return other_stacks(culprits[0], *probe->others, snapshot.spec.working_dir);
}

void point_at_stuck_worker(const LoaderWorker& worker, const std::optional<Frame>& waits_at,
                           const std::string& working_dir, Verdict& verdict) {
  if (worker.stack.frames.empty() || worker.crash_signal != 0) return;
  const std::string activity = describe(worker.activity);
  const Frame place = worker.stack.place().value_or(worker.stack.frames.back());
  verdict.message += formatted(" Its worker (pid {}) is {} in {}.", worker.pid,
                               activity.empty() ? "busy" : activity, place.function);
  verdict.hint = hint_for_worker(worker);
  if (!place.own) return;
  point_at(place, working_dir, verdict);
  // Either line may be the one to mend.
  if (waits_at) verdict.location += ", for " + location_of(*waits_at, working_dir);
}

void point_at_stuck_worker(const RankView& view, const std::string& working_dir, Verdict& verdict) {
  const LoaderWorker* worker = worker_of(view);
  if (worker != nullptr && view.probe->stack.doing == kInDataLoader)
    point_at_stuck_worker(*worker, view.place(), working_dir, verdict);
}

void point_at_crashed_worker(const RankView& view, const std::string& working_dir,
                             Verdict& verdict) {
  const LoaderWorker* worker = worker_of(view);
  if (worker == nullptr || worker->crash_signal == 0) return;
  point_at(worker->stack.place(), working_dir, verdict);
  if (verdict.reason != Reason::RankFailed) return;
  verdict.message += formatted(" Its DataLoader worker (pid {}) crashed with {}.", worker->pid,
                               signal_name(worker->crash_signal));
  verdict.hint =
      "Native code crashed in the worker, as a decoder may on a damaged file. Print each index "
      "before that line, and try that sample with num_workers=0.";
}

std::vector<int> stalled_processes(const AttemptSnapshot& snapshot, const Verdict& verdict) {
  if (verdict.reason != Reason::RankStalled || verdict.culprits.empty() ||
      verdict.culprits[0] >= snapshot.size())
    return {};
  const ProcessSnapshot* probe = snapshot.ranks[verdict.culprits[0]].probe;
  return probe != nullptr ? std::vector{probe->pid} : std::vector<int>{};
}

void add_last_look(const AttemptSnapshot& snapshot, Verdict& verdict) {
  if (verdict.reason != Reason::RankStalled || verdict.culprits.empty() ||
      verdict.culprits[0] >= snapshot.size())
    return;
  const auto fresh = other_stacks(snapshot, verdict.culprits);
  const auto is_old = [&](const Evidence& it) {
    return std::ranges::count(fresh, it.title, &Evidence::title) > 0;
  };
  const RankView& view = snapshot.ranks[verdict.culprits.front()];
  if (const LoaderWorker* worker = worker_of(view)) {
    const auto shown = other_stacks(view.rank, {.worker = *worker}, snapshot.spec.working_dir);
    if (!shown.empty() &&
        std::ranges::count(verdict.evidence, shown[0].title, &Evidence::title) == 0)
      point_at_stuck_worker(view, snapshot.spec.working_dir, verdict);
  }
  std::erase_if(verdict.evidence, is_old);
  append(verdict.evidence, fresh);
}

}  // namespace muster
