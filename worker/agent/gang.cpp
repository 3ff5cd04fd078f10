#include "worker/agent/gang.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/cpus.h"
#include "worker/agent/probe_files.h"
#include "worker/agent/setup.h"
#include "worker/diagnosis/traceback.h"

namespace muster {
namespace {

// Helpers such as multiprocessing's resource tracker end by themselves just after their rank.
constexpr Duration kTimeToSettle = 1s;
constexpr Duration kTimeToDie = 10s;
constexpr std::size_t kMostMetrics = 64;
constexpr std::size_t kMostNamed = 10;

std::vector<int> cpus_of(const JobSpec& spec, int rank) {
  const bool binds =
      spec.backend == BackendKind::Slurm && spec.slurm && spec.slurm->cpu_bind == CpuBind::Ranks;
  return binds ? share_of(allowed_cpus(), rank % spec.ranks_per_node, spec.ranks_per_node)
               : std::vector<int>{};
}

Words name_processes(const std::vector<ProcessInfo>& processes) {
  Words names;
  for (const auto& process : processes) {
    if (names.size() < kMostNamed)
      names.push_back(formatted("{} (pid {}{})", process.command, process.pid,
                                process.state == 'D' ? ", in state D" : ""));
  }
  return names;
}

}  // namespace

Gang::Gang(const JobSpec& spec, const Orders& orders, NodeFacts facts, Place place)
    : attempt_(orders.attempt.attempt),
      plan_(orders.plan),
      place_(std::move(place)),
      has_one_rank_each_(spec.launch == LaunchMode::Rank),
      lookout_(spec),
      socket_([this](const Progress& progress) { on_progress(progress); },
              {[this](pid_t pid, Fd box) { lookout_.on_probe_start(pid, std::move(box)); },
               [this](pid_t pid, Sighting seen) { lookout_.on_sighting(pid, std::move(seen)); },
               [this](pid_t pid) { lookout_.on_probe_end(pid); }}) {
  facts.agent_socket = socket_.address();
  facts.interface = orders.interface;
  for (const auto& rank : rank_processes(spec, orders.attempt, plan_, facts)) {
    Process& process = processes_.emplace_back(Process{.report = {.rank = rank.rank}});
    try {
      start(rank, spec, process);
    } catch (const Error& error) {
      process.report.ended = true;
      process.report.launch_error = error.what();
      process.report.launch_fix = error.fix();
    }
  }
}

void Gang::start(RankProcess rank, const JobSpec& spec, Process& process) {
  inject_probe(place_.probe, rank.rank, rank.environment);
  const bool in_pod = spec.backend == BackendKind::Kubernetes;
  const OutputPlace log{in_pod ? fs::path() : place_.launch.rank_log(attempt_, rank.rank),
                        formatted("[rank {}] ", rank.rank)};
  const Fd output = process.output.emplace(log).take_write_end();
  process.report.pid =
      spawn({.command = rank.command,
             .environment = rank.environment,
             .directory = spec.working_dir,
             .input = rank.rank == 0 && place_.rank_zero_reads_input ? STDIN_FILENO : -1,
             .output = output.get(),
             .errors = output.get(),
             .signal_when_orphaned = SIGKILL,
             .cpus = cpus_of(spec, rank.rank)});
}

void Gang::watch(Poller& poller) {
  socket_.watch(poller);
  for (auto& process : processes_) {
    if (process.output) poller.watch(process.output->fd(), [&process] { process.output->drain(); });
  }
}

void Gang::on_progress(const Progress& progress) {
  if (progress.rank < plan_.ranks.front().rank || progress.rank > plan_.ranks.back().rank) return;
  Progress& known = progress_[progress.rank];
  known.rank = progress.rank;
  if (progress.step) known.step = progress.step;
  for (const auto& [name, value] : progress.metrics) {
    if (known.metrics.size() < kMostMetrics || known.metrics.contains(name))
      known.metrics[name] = value;
  }
  news_ = std::max(news_, News::Progress);
}

void Gang::on_exit(pid_t pid, ExitStatus exit) {
  for (auto& [report, output] : processes_) {
    if (report.pid != pid || report.ended) continue;
    output->drain();
    socket_.drain();
    report.ended = true;
    report.exit_code = exit.code;
    report.signal = exit.signal;
    // One that was already on its way out is not excused by our SIGTERM, if a crash ended it.
    const bool crashed = exit.signal != 0 && exit.signal != SIGTERM && exit.signal != SIGKILL &&
                         (!stop_ || exit.signal != stop_->signal);
    report.stopped = stop_ && !crashed;
    Words lines = output->last_lines();
    // One that has caught its error and exited 0 may have been needed.
    if (report.failed() || find_traceback(lines, "")) report.last_output = std::move(lines);
    report.activity = Activity::Unknown;
    lookout_.explain(report, has_one_rank_each_);
    news_ = News::Urgent;
  }
}

void Gang::stop(Duration grace, int signal) {
  if (!stop_) {
    socket_.drain();
    lookout_.take_last_look();
    const bool success = std::all_of(processes_.begin(), processes_.end(), [](const Process& it) {
      return it.report.ended && !it.report.failed();
    });
    const Instant term_at = now() + (success ? kTimeToSettle : 0s);
    stop_ = {term_at, term_at + grace, success, signal};
  } else {
    stop_->kill_at = grace == 0s ? std::min(stop_->kill_at, now()) : stop_->term_at + grace;
  }
  stop_pacer_.saw_change();
  next_look_ = now();
}

// Only our own children are told, with their process groups. Anything further down is left to its
// parent, which may be a launcher that wants to stop it in order, and is told once it is an orphan.
void Gang::tell_to_stop(const std::vector<ProcessInfo>& living) {
  if (stop_->after_success && leftovers_.empty()) leftovers_ = name_processes(living);
  for (const auto& process : living) {
    if (process.parent != getpid() || !stop_->groups_told.insert(process.group).second) continue;
    kill(-process.group, stop_->signal);
    kill(-process.group, SIGCONT);
  }
}

std::vector<ProcessInfo> Gang::find_living() const {
  auto living = descendants(place_.spared);
  if (place_.spared.empty()) return living;
  std::erase_if(living, [](const ProcessInfo& it) { return was_started_by_setup(it.pid); });
  return living;
}

void Gang::look() {
  look_at_ = now() + 1s;
  socket_.drain();  // Or a pause of our own would pass for the probes' silence.
  lookout_.look();
  for (auto& [report, output] : processes_) {
    if (report.ended || stop_) continue;
    const Activity activity = lookout_.activity_of(*report.pid);
    if (std::exchange(report.activity, activity) != activity)
      news_ = std::max(news_, News::Progress);
  }
}

Instant Gang::advance(bool has_children) {
  if (swept_) return Instant::max();
  if (now() >= look_at_) look();
  return std::min(look_at_, advance_stop(has_children));
}

Gang::News Gang::take_news() {
  const News seen = lookout_.take_news() ? News::Progress : News::None;
  return std::max(std::exchange(news_, News::None), seen);
}

Instant Gang::advance_stop(bool has_children) {
  if (!stop_) return Instant::max();
  if (has_children && now() < next_look_) return next_look_;
  const auto living = has_children ? find_living() : std::vector<ProcessInfo>{};
  const bool reaped = std::all_of(processes_.begin(), processes_.end(),
                                  [](const Process& process) { return process.report.ended; });
  // A process that forks and exits at once can slip through a look at /proc, so that is trusted
  // only where the kernel's own answer is blurred by what `setup` left.
  const bool gone = !has_children || (living.empty() && reaped && !place_.spared.empty());
  if (gone || now() >= stop_->kill_at + kTimeToDie) {
    for (auto& process : processes_) {
      if (process.output) process.output->finish();
    }
    socket_.drain();
    unkillable_ = name_processes(living);
    swept_ = true;
    news_ = News::Urgent;
    return Instant::max();
  }
  if (now() >= stop_->term_at) tell_to_stop(living);
  if (now() >= stop_->kill_at) {
    for (const auto& process : living) kill(process.pid, SIGKILL);
  }
  return next_look_ = now() + std::max<Duration>(stop_pacer_.pause(), 10ms);
}

void Gang::describe(NodeReport& report) const {
  report.attempt = attempt_;
  report.processes.clear();
  for (const auto& process : processes_) report.processes.push_back(process.report);
  report.progress.clear();
  for (const auto& [rank, progress] : progress_) report.progress.push_back(progress);
  report.sightings = lookout_.sightings();
  report.swept = swept_;
  report.leftovers = leftovers_;
  report.unkillable = unkillable_;
}

}  // namespace muster
