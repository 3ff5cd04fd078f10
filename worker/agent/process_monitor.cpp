#include "worker/agent/process_monitor.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "worker/diagnosis/exit_cause.h"
#include "worker/diagnosis/stack_dump.h"

namespace muster {
namespace {

// A probe speaks at least once a second, unless something holds the GIL or the process is stopped.
constexpr int kLooksUntilSilent = 3;
constexpr int kLooksBetweenDumps = 5;
constexpr std::size_t kMostWatched = 512;
constexpr std::ptrdiff_t kMostGoneOfASlot = 32;
constexpr Duration kTimeToDump = 100ms;
constexpr int kLooksUntilReading = 4;

// Seldom, once it has lasted: a slow loader has many workers, and needs its CPUs.
bool is_reading_due(int looks) {
  return looks > 0 && looks % (looks <= 16 ? kLooksUntilReading : 16) == 0;
}

}  // namespace

ProcessMonitor::Watched* ProcessMonitor::find_living(pid_t pid) {
  const auto found = std::find_if(watched_.begin(), watched_.end(),
                                  [&](const Watched& it) { return it.pid == pid && !it.is_gone; });
  return found == watched_.end() ? nullptr : &*found;
}

const ProcessSnapshot* ProcessMonitor::snapshot_of(pid_t pid) {
  const Watched* process = find_living(pid);
  return process != nullptr && process->snapshot ? &*process->snapshot : nullptr;
}

void ProcessMonitor::on_probe_start(pid_t pid, Fd black_box) {
  on_probe_end(pid);  // It has called exec.
  // One that has already gone cannot be checked, and nothing can be done to it.
  const bool is_foreign = read_vital_signs(pid).state != '?' && !is_our_descendant(pid);
  if (watched_.size() < kMostWatched && !is_foreign)
    watched_.push_back({pid, BlackBox(std::move(black_box))});
}

void ProcessMonitor::on_snapshot(pid_t pid, ProcessSnapshot snapshot) {
  Watched* process = find_living(pid);
  if (process == nullptr) return;
  sources_.fill(snapshot);
  std::optional<ProcessSnapshot>& known = process->snapshot;
  process->looks_in_silence = 0;
  if (known && known->silent) process->box.forget_dump();
  has_news_ = true;
  if (is_stopping_ && known) {
    known->steps = snapshot.steps;
    known->saves = snapshot.saves;
    known->resume = snapshot.resume;
    known->times = std::move(snapshot.times);
    if (snapshot.raised && snapshot.raised->fatal) known->raised = std::move(snapshot.raised);
    return;
  }
  snapshot.pid = pid;
  if (known) snapshot.activity = known->activity;

  if (snapshot.join && snapshot.join->state == JoinState::Joining)
    snapshot.children = count_possible_ranks_below(pid);
  known = std::move(snapshot);
  if (known->pulse == process->pulse && process->looks_still >= kLooksUntilReading)
    show_other_stacks(*process);
}

void ProcessMonitor::on_probe_end(pid_t pid) {
  Watched* process = find_living(pid);
  if (process == nullptr) return;
  process->is_gone = true;
  if (!process->snapshot) {
    watched_.remove_if([&](const Watched& it) { return &it == process; });
    return;
  }
  ProcessSnapshot& snapshot = *process->snapshot;
  snapshot.gone = ++gone_;
  snapshot.stopped = is_stopping_;
  snapshot.activity = Activity::Unknown;
  if (snapshot.stage != ScriptStage::Finished) {
    process->box.add_calls(snapshot);
    read_dump(*process);
    sources_.fill(snapshot);
  }
  show_other_stacks(*process);
  process->box = BlackBox({});
  has_news_ = true;
  forget_the_oldest_gone(snapshot.slot);
}

void ProcessMonitor::forget_the_oldest_gone(int slot) {
  const auto is_gone = [&](const Watched& it) { return it.is_gone && it.snapshot->slot == slot; };
  if (std::count_if(watched_.begin(), watched_.end(), is_gone) > kMostGoneOfASlot)
    watched_.erase(std::find_if(watched_.begin(), watched_.end(), is_gone));
}

bool ProcessMonitor::ask_for_stack(Watched& process) {
  if (process.snapshot->native) return false;
  process.box.forget_dump();
  return catches_signal(process.pid, kStackSignal) &&
         syscall(SYS_tgkill, process.pid, process.pid, kStackSignal) == 0;
}

bool ProcessMonitor::read_dump(Watched& process) {
  ProcessSnapshot& snapshot = *process.snapshot;
  if (snapshot.native) {
    snapshot.stack = process.box.latest_place().value_or(snapshot.stack);
    sources_.fill(snapshot.stack);
    return snapshot.stack.place().has_value();
  }
  auto dump = find_stack_dump(process.box.dump(), snapshot.main_thread);
  if (!dump) return false;

  snapshot.crash_signal = dump->signal;
  const bool has_place = dump->stack.place().has_value();
  if (dump->signal != 0 || has_place) snapshot.stack = std::move(dump->stack);
  sources_.fill(snapshot.stack);
  has_news_ = true;
  return has_place;
}

void ProcessMonitor::explain(ProcessReport& process, bool is_one_rank) {
  if (process.pid) on_probe_end(*process.pid);
  if (process.failed()) memory_.describe(process);
  if (process.exit().ok()) return;
  std::vector<const ProcessSnapshot*> own;
  for (Watched& it : watched_) {
    if (!it.snapshot || it.snapshot->slot != process.rank) continue;
    show_other_stacks(it);
    own.push_back(&*it.snapshot);
  }
  if (const ProcessSnapshot* last = is_one_rank ? last_to_fail(own) : nullptr)
    add_exit_cause(*last, process);
  if (is_one_rank && !process.place && process.signal != 0 && !own.empty() && own.back()->native)
    process.place = own.back()->stack.place();
  // With the user's own faulthandler, the dump is in the output.
  auto dump = process.place ? std::nullopt : find_stack_dump(process.last_output, "");
  if (!dump || dump->signal == 0) return;
  sources_.fill(dump->stack);
  process.place = dump->stack.place();
}

void ProcessMonitor::look() {
  memory_.sample();
  if (!is_stopping_) {
    workers_.look();
    take_readings();
  }
  std::vector<pid_t> vanished;
  for (Watched& process : watched_) {
    if (process.is_gone || !process.snapshot) continue;
    // A child that was forked in C may keep its socket open.
    if (kill(process.pid, 0) != 0 && errno == ESRCH) vanished.push_back(process.pid);
    if (!is_stopping_) look_at(process);
  }
  for (const pid_t pid : vanished) on_probe_end(pid);
}

void ProcessMonitor::look_at(Watched& process) {
  ProcessSnapshot& snapshot = *process.snapshot;
  // On its way out, it may be waiting for a child that is still at work.
  const VitalSigns signs = snapshot.stage == ScriptStage::Running
                               ? read_vital_signs(process.pid)
                               : read_vital_signs_of_family(process.pid);
  const Activity activity = process.vitals.judge(signs);
  has_news_ |= std::exchange(snapshot.activity, activity) != activity;
  look_beside(process);
  const int silence = ++process.looks_in_silence - kLooksUntilSilent;
  if (silence < 0 || snapshot.stage == ScriptStage::Finished) return;
  if (silence == 0) {
    snapshot.silent = has_news_ = true;
    if (!snapshot.native) snapshot.stack = {};
    process.box.add_calls(snapshot);
  }
  read_dump(process);
  if (silence % kLooksBetweenDumps == 0 && can_take_signal(signs)) ask_for_stack(process);
}

void ProcessMonitor::look_beside(Watched& process) {
  const ProcessSnapshot& snapshot = *process.snapshot;
  if (std::exchange(process.pulse, snapshot.pulse) != snapshot.pulse) {
    process.looks_still = 0;
    process.read = {};
    workers_.forget_stacks(process.pid);
    return;
  }
  if (++process.looks_still > kLooksUntilReading) show_other_stacks(process);
  if (!is_reading_due(process.looks_still) || snapshot.native) return;
  if (snapshot.silent && !refusal_) reader_.ask(process.pid, StackDepth::Python);
  if (snapshot.stack.doing != kInDataLoader) return;
  for (const pid_t worker : workers_.living_of(process.pid))
    refusal_ ? workers_.take_reading(worker, *refusal_) : reader_.ask(worker, StackDepth::Python);
}

void ProcessMonitor::take_readings() {
  for (const auto& [pid, reading] : reader_.take_answers()) {
    if (reading.is_lasting) refusal_ = reading;
    workers_.take_reading(pid, reading);
    if (Watched* process = find_living(pid); process != nullptr && process->snapshot)
      take_reading(*process, reading);
  }
}

void ProcessMonitor::take_reading(Watched& process, const StackReading& reading) {
  ProcessSnapshot& snapshot = *process.snapshot;
  if (is_stopping_) process.read.unread = reading.failure;
  if (reading.threads.empty() || process.looks_still < kLooksUntilReading) return;
  // The line that is shown may be another thread's.
  const auto shown = std::ranges::find_if(reading.threads, [&](const PythonThread& thread) {
    const auto ours = snapshot.stack.place(), its = stack_of(thread.frames).place();
    return ours && its && ours->line == its->line && ours->function == its->function;
  });
  const PythonThread& main = reading.threads.front();
  process.read.native_frames = (shown != reading.threads.end() ? *shown : main).native;
  if (!snapshot.silent) return;
  process.read.threads = other_threads_of(reading);
  if (Stack stack = stack_of(main.frames); stack.place()) snapshot.stack = std::move(stack);
}

void ProcessMonitor::show_other_stacks(Watched& process) {
  ProcessSnapshot& snapshot = *process.snapshot;
  OtherStacks others = process.read;
  if (others.threads.empty() && snapshot.others) others.threads = snapshot.others->threads;
  others.worker = workers_.suspect_of(process.pid);
  if (others.worker && others.worker->crash_signal == 0 && snapshot.stack.doing != kInDataLoader)
    others.worker.reset();
  const bool is_empty = others.threads.empty() && !others.worker && others.native_frames.empty() &&
                        others.unread.empty();
  if (is_empty && !snapshot.others) return;
  snapshot.others = std::move(others);
  sources_.fill(snapshot);
  has_news_ = true;
}

bool ProcessMonitor::read_native_frames(
    const std::function<bool(const ProcessSnapshot&)>& is_stalled) {
  reader_.cancel();
  bool has_asked = false;
  for (Watched& process : watched_) {
    const auto& seen = process.snapshot;
    if (process.is_gone || !seen || seen->native || process.looks_still < kLooksUntilReading ||
        !is_stalled(*seen))
      continue;
    // A rank that waits for its worker is itself only in a poll.
    const auto worker = seen->others ? seen->others->worker : std::nullopt;
    if (refusal_) process.read.unread = refusal_->failure;
    if (!refusal_) reader_.ask(worker ? worker->pid : process.pid, StackDepth::Native);
    has_asked = is_stopping_ = true;
  }
  return has_asked;
}

Activity ProcessMonitor::activity_of(pid_t command) {
  return commands_[command].judge(read_vital_signs(innermost_worker(command)));
}

bool ProcessMonitor::has_unprobed_pytorch(const ProcessReport& command) const {
  const pid_t worker = innermost_worker(*command.pid);
  const auto is_its_probe = [&](const Watched& it) {
    return it.pid == worker || (it.snapshot && it.snapshot->slot == command.rank && !it.is_gone);
  };
  return std::none_of(watched_.begin(), watched_.end(), is_its_probe) &&
         has_imported_pytorch(worker);
}

void ProcessMonitor::take_last_look() {
  if (std::exchange(has_looked_last_, true)) return;
  is_stopping_ = true;
  reader_.cancel();
  take_readings();
  std::list<Watched*> asked;
  for (Watched& process : watched_) {
    const auto& seen = process.snapshot;
    if (process.is_gone || !seen || seen->stage != ScriptStage::Running) continue;
    if (seen->stack.doing == kInDataLoader && process.looks_still >= kLooksUntilReading)
      workers_.ask_regardless(process.pid);
    if (!ask_for_stack(process)) continue;
    if (seen->activity == Activity::Stopped) kill(process.pid, SIGCONT);
    asked.push_back(&process);
  }
  std::map<Watched*, Strings> dumps;
  for (const Instant deadline = now() + kTimeToDump; !asked.empty() && now() < deadline;) {
    sleep_for(5ms);
    asked.remove_if([&](Watched* process) {
      // One that is on its way out has none of the user's code to show, so its dump just ends.
      const Strings dump = process->box.dump();
      const bool has_ended = !dump.empty() && std::exchange(dumps[process], dump) == dump;
      return read_dump(*process) || has_ended;
    });
  }
  for (Watched& process : watched_) {
    if (!process.is_gone && process.snapshot) show_other_stacks(process);
  }
}

std::vector<ProcessSnapshot> ProcessMonitor::snapshots() const {
  std::vector<ProcessSnapshot> all;
  for (const Watched& process : watched_) {
    if (process.snapshot) all.push_back(*process.snapshot);
  }
  return all;
}

}  // namespace muster
