#include "worker/agent/loader_workers.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "worker/diagnosis/stack_dump.h"

namespace muster {
namespace {

constexpr std::size_t kMostWorkers = 1024;
// A script that goes on for this many looks has caught the error.
constexpr int kMovesUntilCrashIsPast = 5;

bool has_gone(pid_t pid) { return kill(pid, 0) != 0 && errno == ESRCH; }

}  // namespace

bool is_fetching(const Stack& stack) {
  if (stack.place()) return true;
  return !stack.frames.empty() && stack.frames.back().function != "_worker_loop" &&
         !contains_any(stack.frames.back().file, {"/selectors.py", "/multiprocessing/"});
}

void LoaderWorkers::add(pid_t pid, pid_t owner, Fd black_box) {
  if (watched_.size() < kMostWorkers && (has_gone(pid) || is_our_descendant(pid)))
    watched_.push_back({owner, BlackBox(std::move(black_box)), {.pid = pid}});
}

void LoaderWorkers::look() {
  watched_.remove_if([](Watched& worker) {
    if (worker.sightings > 0)
      worker.seen.activity = worker.vitals.judge(read_vital_signs(worker.seen.pid));
    if (!has_gone(worker.seen.pid)) return false;
    read_dump(worker);
    return worker.seen.crash_signal == 0 || worker.moves_since_crash >= kMovesUntilCrashIsPast;
  });
}

std::vector<pid_t> LoaderWorkers::living_of(pid_t owner) const {
  std::vector<pid_t> pids;
  for (const Watched& worker : watched_) {
    if (worker.owner == owner && !has_gone(worker.seen.pid)) pids.push_back(worker.seen.pid);
  }
  return pids;
}

void LoaderWorkers::ask(Watched& worker) {
  const pid_t pid = worker.seen.pid;
  worker.box.forget_dump();
  worker.is_asked = is_our_descendant(pid) && catches_signal(pid, kStackSignal) &&
                    syscall(SYS_tgkill, pid, pid, kStackSignal) == 0;
}

void LoaderWorkers::see(Watched& worker, Stack stack) {
  const auto before = worker.seen.stack.place(), after = stack.place();
  const bool stays = before && after && before->line == after->line && before->file == after->file;
  worker.sightings = stays ? worker.sightings + 1 : 1;
  worker.seen.stack = std::move(stack);
}

void LoaderWorkers::read_dump(Watched& worker) {
  auto dump = find_stack_dump(worker.box.dump(), "");
  if (!dump || (dump->signal == 0 && !std::exchange(worker.is_asked, false))) return;
  worker.seen.crash_signal = dump->signal;
  see(worker, std::move(dump->stack));
}

void LoaderWorkers::take_reading(pid_t pid, const StackReading& reading) {
  for (Watched& worker : watched_) {
    if (worker.seen.pid != pid) continue;
    if (!reading.threads.empty()) {
      see(worker, stack_of(reading.threads.front().frames));
      worker.seen.native_frames = reading.threads.front().native;
    } else if (can_take_signal(read_vital_signs(pid))) {
      ask(worker);
    }
  }
}

void LoaderWorkers::ask_regardless(pid_t owner) {
  for (Watched& worker : watched_) {
    if (worker.owner == owner && worker.sightings == 0) ask(worker);
  }
}

std::optional<LoaderWorker> LoaderWorkers::suspect_of(pid_t owner) {
  const Watched* suspect = nullptr;
  for (Watched& worker : watched_) {
    if (worker.owner != owner) continue;
    read_dump(worker);
    if (worker.seen.crash_signal != 0) return worker.seen;
    if (is_fetching(worker.seen.stack) &&
        (suspect == nullptr || worker.sightings > suspect->sightings))
      suspect = &worker;
  }
  return suspect != nullptr ? std::optional(suspect->seen) : std::nullopt;
}

void LoaderWorkers::forget_stacks(pid_t owner) {
  for (Watched& worker : watched_) {
    if (worker.owner != owner) continue;
    if (worker.seen.crash_signal != 0) {
      ++worker.moves_since_crash;
      continue;
    }
    worker.seen = {.pid = worker.seen.pid};
    worker.vitals = {};
    worker.sightings = 0;
    worker.is_asked = false;
  }
}

}  // namespace muster
