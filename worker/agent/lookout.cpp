#include "worker/agent/lookout.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "worker/diagnosis/fate.h"
#include "worker/diagnosis/stack_dump.h"

namespace muster {
namespace {

// A probe speaks at least once a second, unless something holds the GIL or the process is stopped.
constexpr int kLooksUntilSilent = 3;
constexpr int kLooksBetweenDumps = 5;
constexpr std::size_t kMostWatched = 512;
constexpr std::ptrdiff_t kMostGoneOfASlot = 32;
constexpr Duration kTimeToDump = 100ms;

}  // namespace

Lookout::Watched* Lookout::find_living(pid_t pid) {
  const auto found = std::find_if(watched_.begin(), watched_.end(),
                                  [&](const Watched& it) { return it.pid == pid && !it.is_gone; });
  return found == watched_.end() ? nullptr : &*found;
}

const Sighting* Lookout::sighting_of(pid_t pid) {
  const Watched* process = find_living(pid);
  return process != nullptr && process->sighting ? &*process->sighting : nullptr;
}

void Lookout::on_probe_start(pid_t pid, Fd black_box) {
  on_probe_end(pid);  // It has called exec.
  // One that has already gone cannot be checked, and nothing can be done to it.
  const bool is_foreign = read_vital_signs(pid).state != '?' && !is_our_descendant(pid);
  if (watched_.size() < kMostWatched && !is_foreign)
    watched_.push_back({pid, BlackBox(std::move(black_box))});
}

void Lookout::on_sighting(pid_t pid, Sighting sighting) {
  Watched* process = find_living(pid);
  if (process == nullptr) return;
  sources_.fill(sighting);
  std::optional<Sighting>& known = process->sighting;
  process->looks_in_silence = 0;
  if (known && known->silent) process->box.forget_dump();
  has_news_ = true;
  if (is_stopping_ && known) {
    known->steps = sighting.steps;
    known->saves = sighting.saves;
    if (sighting.raised && sighting.raised->fatal) known->raised = std::move(sighting.raised);
    return;
  }
  sighting.pid = pid;
  if (known) sighting.activity = known->activity;

  if (sighting.join && sighting.join->state == JoinState::Joining)
    sighting.children = count_possible_ranks_below(pid);
  known = std::move(sighting);
}

void Lookout::on_probe_end(pid_t pid) {
  Watched* process = find_living(pid);
  if (process == nullptr) return;
  process->is_gone = true;
  if (!process->sighting) {
    watched_.remove_if([&](const Watched& it) { return &it == process; });
    return;
  }
  Sighting& sighting = *process->sighting;
  sighting.gone = ++gone_;
  sighting.stopped = is_stopping_;
  sighting.activity = Activity::Unknown;
  if (sighting.stage != ScriptStage::Finished) {
    process->box.add_calls(sighting);
    read_dump(*process);
    sources_.fill(sighting);
  }
  process->box = BlackBox({});
  has_news_ = true;
  forget_the_oldest_gone(sighting.slot);
}

void Lookout::forget_the_oldest_gone(int slot) {
  const auto is_gone = [&](const Watched& it) { return it.is_gone && it.sighting->slot == slot; };
  if (std::count_if(watched_.begin(), watched_.end(), is_gone) > kMostGoneOfASlot)
    watched_.erase(std::find_if(watched_.begin(), watched_.end(), is_gone));
}

bool Lookout::ask_for_stack(Watched& process) {
  if (process.sighting->native) return false;
  process.box.forget_dump();
  return catches_signal(process.pid, kStackSignal) &&
         syscall(SYS_tgkill, process.pid, process.pid, kStackSignal) == 0;
}

bool Lookout::read_dump(Watched& process) {
  Sighting& sighting = *process.sighting;
  if (sighting.native) {
    sighting.stack = process.box.latest_place().value_or(sighting.stack);
    sources_.fill(sighting.stack);
    return sighting.stack.place().has_value();
  }
  auto dump = find_stack_dump(process.box.dump(), sighting.main_thread);
  if (!dump) return false;

  sighting.crash_signal = dump->signal;
  const bool has_place = dump->stack.place().has_value();
  if (dump->signal != 0 || has_place) sighting.stack = std::move(dump->stack);
  sources_.fill(sighting.stack);
  has_news_ = true;
  return has_place;
}

void Lookout::explain(ProcessReport& process, bool is_one_rank) {
  if (process.pid) on_probe_end(*process.pid);
  if (process.failed()) memory_.describe(process);
  if (process.exit().ok()) return;
  std::vector<const Sighting*> own;
  for (const Watched& it : watched_) {
    if (it.sighting && it.sighting->slot == process.rank) own.push_back(&*it.sighting);
  }
  if (const Sighting* last = is_one_rank ? last_to_fail(own) : nullptr) add_fate(*last, process);
  if (is_one_rank && !process.place && process.signal != 0 && !own.empty() && own.back()->native)
    process.place = own.back()->stack.place();
  // With the user's own faulthandler, the dump is in the output.
  auto dump = process.place ? std::nullopt : find_stack_dump(process.last_output, "");
  if (!dump || dump->signal == 0) return;
  sources_.fill(dump->stack);
  process.place = dump->stack.place();
}

void Lookout::look() {
  memory_.sample();
  std::vector<pid_t> vanished;
  for (Watched& process : watched_) {
    if (process.is_gone || !process.sighting) continue;
    // A child that was forked in C may keep its socket open.
    if (kill(process.pid, 0) != 0 && errno == ESRCH) vanished.push_back(process.pid);
    if (!is_stopping_) look_at(process);
  }
  for (const pid_t pid : vanished) on_probe_end(pid);
}

void Lookout::look_at(Watched& process) {
  Sighting& sighting = *process.sighting;
  // On its way out, it may be waiting for a child that is still at work.
  const VitalSigns signs = sighting.stage == ScriptStage::Running
                               ? read_vital_signs(process.pid)
                               : read_vital_signs_of_family(process.pid);
  const Activity activity = process.vitals.judge(signs);
  has_news_ |= std::exchange(sighting.activity, activity) != activity;
  const int silence = ++process.looks_in_silence - kLooksUntilSilent;
  if (silence < 0 || sighting.stage == ScriptStage::Finished) return;
  if (silence == 0) {
    sighting.silent = has_news_ = true;
    if (!sighting.native) sighting.stack = {};
    process.box.add_calls(sighting);
  }
  read_dump(process);
  if (silence % kLooksBetweenDumps == 0 && can_take_signal(signs)) ask_for_stack(process);
}

Activity Lookout::activity_of(pid_t command) {
  return commands_[command].judge(read_vital_signs(innermost_worker(command)));
}

bool Lookout::has_unprobed_pytorch(const ProcessReport& command) const {
  const pid_t worker = innermost_worker(*command.pid);
  const auto is_its_probe = [&](const Watched& it) {
    return it.pid == worker || (it.sighting && it.sighting->slot == command.rank && !it.is_gone);
  };
  return std::none_of(watched_.begin(), watched_.end(), is_its_probe) &&
         has_imported_pytorch(worker);
}

void Lookout::take_last_look() {
  if (std::exchange(is_stopping_, true)) return;
  std::list<Watched*> asked;
  for (Watched& process : watched_) {
    const auto& seen = process.sighting;
    if (process.is_gone || !seen || seen->stage != ScriptStage::Running) continue;
    if (!ask_for_stack(process)) continue;
    if (seen->activity == Activity::Stopped) kill(process.pid, SIGCONT);
    asked.push_back(&process);
  }
  std::map<Watched*, Words> dumps;
  for (const Instant deadline = now() + kTimeToDump; !asked.empty() && now() < deadline;) {
    sleep_for(5ms);
    asked.remove_if([&](Watched* process) {
      // One that is on its way out has none of the user's code to show, so its dump just ends.
      const Words dump = process->box.dump();
      const bool has_ended = !dump.empty() && std::exchange(dumps[process], dump) == dump;
      return read_dump(*process) || has_ended;
    });
  }
}

std::vector<Sighting> Lookout::sightings() const {
  std::vector<Sighting> all;
  for (const Watched& process : watched_) {
    if (process.sighting) all.push_back(*process.sighting);
  }
  return all;
}

}  // namespace muster
