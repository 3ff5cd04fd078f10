#include "worker/agent/worker_group.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "jobspec/plan/secrets.h"
#include "jobspec/plan/shell_script.h"
#include "worker/agent/platform.h"
#include "worker/agent/probe_files.h"
#include "worker/agent/redaction.h"
#include "worker/agent/setup.h"
#include "worker/agent/warm_command.h"
#include "worker/diagnosis/attempt_snapshot.h"
#include "worker/diagnosis/traceback.h"

namespace muster {
namespace {

// Helpers such as multiprocessing's resource tracker end by themselves just after their rank.
constexpr Duration kTimeToSettle = 1s;
constexpr Duration kTimeToDie = 10s;
constexpr Duration kTimeToReadFrames = 4s;
// Ranks that show no sign of being under way are taken to be so after this.
constexpr Duration kLongestStart = 30s;
constexpr std::size_t kMostNamed = 10;

// Empty for a job that has no directory to keep a log in.
fs::path if_kept(const JobSpec& spec, const fs::path& log) {
  return spec.backend.capabilities().has_job_directory ? log : fs::path();
}

bool has_child_to_reap() {
  siginfo_t child{};
  return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid != 0;
}

Strings name_processes(const std::vector<ProcessInfo>& processes) {
  Strings names;
  for (const auto& process : processes) {
    if (names.size() < kMostNamed)
      names.push_back(formatted("{} (pid {}{})", process.command, process.pid,
                                process.state == 'D' ? ", in state D" : ""));
  }
  return names;
}

}  // namespace

WorkerGroup::WorkerGroup(const JobSpec& spec, const DesiredState& desired, NodeFacts facts,
                         Place place, Standbys& standbys, ReportCounter::Values counted_values)
    : spec_(spec),
      attempt_(desired.attempt),
      facts_(std::move(facts)),
      redactor_(redactor_for(spec, facts_.inherited)),
      plan_(desired.plan),
      place_(std::move(place)),
      standbys_(standbys),
      monitor_(spec),
      metrics_(spec, redactor_, attempt_.attempt,
               if_kept(spec, place_.launch.metric_log(attempt_.attempt, plan_.index)),
               {desired.score, std::move(counted_values)}),
      debuggers_(attempt_.job_id, plan_.rank_numbers(), redactor_),
      socket_(
          [this](const Progress& progress) { on_progress(progress); },
          {[this](pid_t pid, Fd box) { monitor_.on_probe_start(pid, std::move(box)); },
           [this](pid_t pid, ProcessSnapshot seen) { monitor_.on_snapshot(pid, std::move(seen)); },
           [this](pid_t pid) { monitor_.on_probe_end(pid); },
           [this](std::int64_t rank, Fd pipe) { return on_own_output(rank, std::move(pipe)); },
           [this](pid_t pid, pid_t owner, Fd box) {
             monitor_.on_worker_start(pid, owner, std::move(box));
           },
           [this](pid_t pid, Fd channel) { on_debugger(pid, std::move(channel)); }},
          standbys.agent_socket()) {
  facts_.interface = desired.interface;
  const Standbys::Requests requests = own_requests(attempt_, socket_.address());
  Standbys::Handover handover = standbys_.hand_over(requests);
  const bool wants_warmth = spec.failure_policy.warm_restart == true;
  if (wants_warmth && attempt_.attempt > 1) is_warm_ = handover.why_cold.empty();
  if (is_warm_ == false) why_cold_ = handover.why_cold;
  for (const auto& [rank, request] : requests) {
    Process& process = processes_.emplace_back(Process{.report = {.rank = rank}});
    try {
      start(request, handover, process);
    } catch (const Error& error) {
      process.report.ended = true;
      process.report.launch_error = error.what();
      process.report.launch_fix = error.fix();
      if (dynamic_cast<const NotInPath*>(&error) != nullptr)
        process.report.launch_fix =
            agent_platform_of(spec.backend).fix_for_missing_program().value_or(error.fix());
    }
  }
  if (wants_warmth && !requests.empty()) plan_standbys(requests.begin()->second.command);
}

Standbys::Requests WorkerGroup::requests_for(const JobSpec& spec, const AttemptFacts& attempt,
                                             const NodePlan& plan, const NodeFacts& facts,
                                             const Place& place) {
  Standbys::Requests requests;
  for (auto& [rank, command, environment] : rank_processes(spec, attempt, plan, facts)) {
    inject_probe(place.probe, rank, environment);
    requests[rank] = {.command = std::move(command),
                      .environment = std::move(environment),
                      .directory = spec.working_dir,
                      .input = rank == 0 && place.rank_zero_reads_input ? STDIN_FILENO : -1,
                      .signal_when_orphaned = SIGKILL,
                      .cpus = agent_platform_of(spec.backend).cpus_of(spec, plan, rank)};
  }
  return requests;
}

Standbys::Requests WorkerGroup::own_requests(const AttemptFacts& attempt,
                                             const std::string& agent_socket) const {
  NodeFacts facts = facts_;
  facts.agent_socket = agent_socket;
  return requests_for(spec_, attempt, plan_, facts, place_);
}

void WorkerGroup::start(Spawn request, Standbys::Handover& handover, Process& process) {
  const int rank = process.report.rank;
  OutputPlace log{if_kept(spec_, place_.launch.rank_log(attempt_.attempt, rank)),
                  formatted("[rank {}] ", rank), spec_.log_limit};
  log.viewer = [this, rank](int stream, std::string_view text) {
    if (spec_.launch == LaunchMode::Rank || stream > 0)
      return debuggers_.show_output(rank + stream, text);
    // A launcher's ranks may share its output.
    for (const int each : plan_.rank_numbers()) {
      if (each == rank || !shares_output()) debuggers_.show_output(each, text);
    }
  };
  if (rank == 0) {
    log.also = [this](int stream, std::string_view piece) {
      note(metrics_.read_output(piece, stream));
    };
  }
  if (!spec_.log_dir.empty()) {
    log.copies = fs::path(spec_.working_dir) / spec_.log_dir /
                 formatted("{}_{}/attempt_{}/{}", attempt_.job_id, plan_.index,
                           attempt_.attempt - 1, rank - plan_.first_rank());
  }
  if (const auto standby = handover.ranks.extract(rank)) {
    process.output.emplace(log, redactor_, std::move(standby.mapped().output));
    if (Fd& errors = standby.mapped().errors) process.output->add_error_stream(std::move(errors));
    process.report.pid = former_standbys_.emplace_back(standby.mapped().pid);
    return;
  }
  const Fd output = process.output.emplace(log, redactor_).take_write_end();
  if (struct stat pipe{}; shares_output() && fstat(output.get(), &pipe) == 0)
    request.environment["MUSTER_PROBE_OUTPUT"] = std::to_string(pipe.st_ino);
  request.output = request.errors = output.get();
  Pipe errors;
  if (spec_.separates_stderr()) {
    errors = make_pipe();
    request.errors = errors.write.get();
    process.output->add_error_stream(std::move(errors.read));
  }
  process.report.pid = spawn(request);
}

void WorkerGroup::plan_standbys(const Strings& command) {
  if (!spec_.failure_policy.allows_restarts(attempt_.restarts) && !spec_.outlives_a_node()) return;
  const std::string why_none = why_no_standby(spec_, command);
  if (!why_none.empty()) return standbys_.rule_out(why_none);
  standbys_.expect_restart();
  standbys_due_by_ = now() + kLongestStart;
}

// Its own imports are behind it, so that a standby's do not slow them.
bool WorkerGroup::is_under_way(const ProcessReport& process) {
  const ProcessSnapshot* seen = monitor_.snapshot_of(process.pid.value_or(0));
  return seen != nullptr &&
         (seen->steps > 0 || progress_.contains(process.rank) || seen->activity == Activity::Idle);
}

void WorkerGroup::start_standbys() {
  if (!standbys_due_by_ || stop_) return;
  const auto all_ranks = [&](auto holds) {
    return std::all_of(processes_.begin(), processes_.end(),
                       [&](const Process& it) { return it.report.ended || holds(it.report); });
  };
  if (now() < *standbys_due_by_ && !all_ranks([&](const auto& it) { return is_under_way(it); }))
    return;
  if (all_ranks([](const auto&) { return false; })) return;
  standbys_due_by_.reset();
  // Only the probe keeps a standby from running the script, so there must be proof that it loads.
  const auto is_probed = [&](const auto& it) { return monitor_.snapshot_of(*it.pid) != nullptr; };
  if (!has_probe(place_.probe) || !all_ranks(is_probed))
    return standbys_.rule_out("the command's own process does not load the probe");
  standbys_.start(own_requests(attempt_.next(), standbys_.agent_socket()),
                  spec_.separates_stderr());
  news_ = News::Urgent;  // Spares wait for it.
}

void WorkerGroup::watch(Poller& poller) {
  socket_.watch(poller);
  for (auto& process : processes_) {
    if (process.output) process.output->watch(poller);
  }
  debuggers_.watch(poller, [this] {
    for (auto& process : processes_) {
      if (process.output) process.output->drain();
    }
  });
}

void WorkerGroup::on_progress(const Progress& progress) {
  if (progress.rank < plan_.ranks.front().rank || progress.rank > plan_.ranks.back().rank) return;
  if (progress.source == MetricSource::Library)
    return note(metrics_.take_logged(progress, progress.rank - plan_.ranks.front().rank));
  note({progress.rank == 0 ? metrics_.take(progress) : progress});
}

// Several ranks print to the output from which metrics are read.
bool WorkerGroup::shares_output() const {
  return spec_.launch == LaunchMode::Node && plan_.size() > 1 && plan_.index == 0;
}

bool WorkerGroup::on_own_output(std::int64_t local_rank, Fd pipe) {
  if (!shares_output() || local_rank < 0 || local_rank >= plan_.size() || swept_) return false;
  if (local_rank > 0)
    processes_.front().output->add_stream(static_cast<int>(local_rank), std::move(pipe));
  metrics_.expect_own_streams();
  return true;
}

// It may be in a child of the rank, such as a DataLoader worker.
void WorkerGroup::on_debugger(pid_t pid, Fd channel) {
  for (pid_t above = pid; above > 1 && above != getpid(); above = parent_of(above)) {
    if (const ProcessSnapshot* seen = monitor_.snapshot_of(above))
      return debuggers_.add(rank_of(spec_, plan_, *seen), pid, std::move(channel));
    for (const Process& process : processes_) {
      if (process.report.pid == above)
        return debuggers_.add(process.report.rank, pid, std::move(channel));
    }
  }
}

void WorkerGroup::note(const std::vector<Progress>& reports) {
  for (Progress progress : reports) {
    const bool is_logged = progress.source == MetricSource::Library;
    if (is_logged) progress.rank = 0;  // They are the job's, whichever rank gave them.
    if (is_logged && plan_.index > 0) {
      (logged_ ? *logged_ : logged_.emplace()).update(progress);
    } else {
      progress_[progress.rank].update(progress);
    }
    news_ = std::max(news_, News::Progress);
  }
}

void WorkerGroup::on_exit(pid_t pid, ExitStatus exit) {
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
    Strings lines = output->last_lines();
    const auto failed_line = lines.empty() ? std::nullopt : parse_failed_line(lines.back());
    if (failed_line) lines.pop_back();
    // One that has caught its error and exited 0 may have been needed.
    if (report.failed() || find_traceback(lines, "")) report.last_output = std::move(lines);
    report.activity = Activity::Unknown;
    next_look_ = now();  // It may have been the last.
    monitor_.explain(report, spec_.launch == LaunchMode::Rank);
    if (failed_line && !report.place)
      report.place =
          Frame{.file = "shell", .line = failed_line->number, .source = failed_line->command};
    news_ = News::Urgent;
  }
}

void WorkerGroup::stop(Duration grace, int signal, const std::vector<int>& stalled) {
  if (!stop_) {
    socket_.drain();
    const bool awaits_frames = monitor_.read_native_frames(
        [&](const ProcessSnapshot& it) { return std::ranges::count(stalled, it.pid) > 0; });
    if (!awaits_frames) monitor_.take_last_look();
    const bool success = std::all_of(processes_.begin(), processes_.end(), [](const Process& it) {
      return it.report.ended && !it.report.failed();
    });
    const Instant term_at = now() + (success         ? kTimeToSettle
                                     : awaits_frames ? kTimeToReadFrames
                                                     : 0s);
    stop_ = {term_at, term_at + grace, success, signal, {}, awaits_frames};
  } else {
    stop_->kill_at = grace == 0s ? std::min(stop_->kill_at, now()) : stop_->term_at + grace;
  }
  stop_pacer_.saw_change();
  next_look_ = now();
}

// Only our own children are told, with their process groups. Anything further down is left to its
// parent, which may be a launcher that wants to stop it in order, and is told once it is an orphan.
void WorkerGroup::tell_to_stop(const std::vector<ProcessInfo>& living) {
  if (stop_->after_success && leftovers_.empty()) {
    auto left = living;
    std::erase_if(left, [&](const ProcessInfo& it) { return monitor_.has_started(it.pid); });
    leftovers_ = name_processes(left);
  }
  for (const auto& process : living) {
    if (process.parent != getpid() || !stop_->groups_told.insert(process.group).second) continue;
    kill(-process.group, stop_->signal);
    kill(-process.group, SIGCONT);
  }
}

std::vector<ProcessInfo> WorkerGroup::find_living() const {
  std::vector<pid_t> spared = standbys_.pids();
  spared.insert(spared.end(), place_.spared.begin(), place_.spared.end());
  auto living = descendants(spared);
  if (place_.spared.empty()) return living;
  std::erase_if(living, [](const ProcessInfo& it) { return was_started_by_setup(it.pid); });
  return living;
}

void WorkerGroup::look() {
  look_at_ = now() + 1s;
  socket_.drain();  // Or a pause of our own would pass for the probes' silence.
  monitor_.look();
  note(metrics_.take_deferred(now()));
  for (auto& [report, output] : processes_) {
    if (output && !output->error().empty() && !std::exchange(has_lost_output_, true))
      news_ = News::Urgent;
    if (report.ended || stop_) continue;
    const Activity activity = monitor_.activity_of(*report.pid);
    if (std::exchange(report.activity, activity) != activity)
      news_ = std::max(news_, News::Progress);
    // A standby has PyTorch already, and its probe may not have spoken yet.
    if (!report.unprobed_pytorch && std::ranges::count(former_standbys_, report.pid) == 0 &&
        monitor_.has_unprobed_pytorch(report)) {
      report.unprobed_pytorch = true;
      news_ = News::Urgent;
    }
  }
}

Instant WorkerGroup::advance(bool has_children, Instant woke_at) {
  if (swept_) return Instant::max();
  if (now() >= look_at_) look();
  start_standbys();
  return std::min({look_at_, debuggers_.advance(), advance_stop(has_children, woke_at)});
}

WorkerGroup::News WorkerGroup::take_news() {
  if (metrics_.take_news()) news_ = News::Urgent;
  if (debuggers_.take_news()) news_ = News::Urgent;
  const News seen = monitor_.take_news() ? News::Progress : News::None;
  return std::max(std::exchange(news_, News::None), seen);
}

Instant WorkerGroup::advance_stop(bool has_children, Instant woke_at) {
  if (!stop_) return Instant::max();
  if (stop_->awaits_frames) {
    if (monitor_.is_reading() && now() < std::min(stop_->term_at, stop_->kill_at))
      return now() + 20ms;
    stop_->awaits_frames = false;
    monitor_.take_last_look();
    const Duration early = std::max<Duration>(stop_->term_at - now(), 0s);
    stop_->term_at -= early;
    stop_->kill_at = std::max(stop_->kill_at - early, now());
  }
  if (has_children && now() < next_look_) return next_look_;
  const auto living = has_children ? find_living() : std::vector<ProcessInfo>{};
  const bool reaped = std::all_of(processes_.begin(), processes_.end(),
                                  [](const Process& process) { return process.report.ended; });
  // Standbys and what `setup` left blur the kernel's own answer. A process that forks and exits at
  // once can slip through a look at /proc, but it then leaves us a child to reap.
  const bool gone = !has_children || (living.empty() && reaped && !has_child_to_reap());
  if (gone || woke_at >= stop_->kill_at + kTimeToDie) {
    for (auto& process : processes_) {
      if (process.output) process.output->finish();
    }
    socket_.drain();
    const ProcessReport& first = processes_.front().report;
    note(metrics_.finish(first.signal == 0 && first.exit_code < 128));
    unkillable_ = name_processes(living);
    debuggers_.close();
    swept_ = true;
    news_ = News::Urgent;
    return Instant::max();
  }
  if (now() >= stop_->term_at) tell_to_stop(living);
  // We may have been frozen since we woke, which must not use up a grace period.
  const bool has_grace = stop_->kill_at > stop_->term_at;
  if ((has_grace ? woke_at : now()) >= stop_->kill_at) {
    for (const auto& process : living) kill(process.pid, SIGKILL);
  }
  return next_look_ = now() + std::max<Duration>(stop_pacer_.pause(), 10ms);
}

void WorkerGroup::describe(NodeReport& report) const {
  report.attempt = attempt_.attempt;
  report.warm = is_warm_;
  report.why_cold = why_cold_;
  report.processes.clear();
  for (const auto& process : processes_) {
    report.processes.push_back(process.report);
    if (process.output && report.log_error.empty()) report.log_error = process.output->error();
  }
  report.progress.clear();
  for (const auto& [rank, progress] : progress_) report.progress.push_back(progress);
  report.snapshots = monitor_.snapshots();
  report.paused = debuggers_.paused();
  report.logged = logged_;
  report.score = plan_.index == 0 || logged_ ? metrics_.score() : std::nullopt;
  report.history = metrics_.history();
  report.swept = swept_;
  report.leftovers = leftovers_;
  report.unkillable = unkillable_;
  redact(redactor_, report);
}

}  // namespace muster
