#include "worker/agent/agent.h"

#include <unistd.h>

#include "common/os/background.h"
#include "common/os/interfaces.h"
#include "common/os/signals.h"
#include "common/sequences.h"
#include "jobspec/api/log_parts.h"
#include "store/sealing.h"
#include "worker/agent/checkpoint_watch.h"
#include "worker/agent/desired_state.h"
#include "worker/agent/job_files.h"
#include "worker/agent/leader_link.h"
#include "worker/agent/leader_search.h"
#include "worker/agent/node_checker.h"
#include "worker/agent/output_copy.h"
#include "worker/agent/own_briefing.h"
#include "worker/agent/platform.h"
#include "worker/agent/probe_files.h"
#include "worker/agent/setup.h"
#include "worker/agent/watchdog.h"
#include "worker/agent/worker_group.h"
#include "worker/devices/gpus.h"
#include "worker/devices/nccl_conf.h"
#include "worker/protocol/agent_exit.h"

namespace muster {
namespace {

constexpr Duration kTimeToReport = 1s;
constexpr Duration kTimeToWrite = 100ms;
constexpr Duration kLookAtWritesEvery = 2ms;

[[noreturn]] void give_up_as_orphan() {
  throw Error(ErrorKind::System, "its watchdog or its leader is gone, or has given it up");
}

class Agent {
 public:
  Agent(const AgentOptions& options, const std::string& key, const LeaderSearch& leader,
        Lease lease, const Briefing* own)
      : node_(options.node),
        trusts_leader_(own == nullptr || node_ == 0),
        lease_(lease),
        link_({leader.routes.at(0).address, leader.port}, key, node_, lease, own),
        job_(link_.briefing()),
        platform_(agent_platform_of(job_.spec.backend)),
        place_{JobDirectory(options.job_dir).launch(options.launch),
               options.rank_zero_reads_input} {
    report_.host = host_name();
    report_.machine = platform_.machine_name();
    report_.routes = leader.routes;
    for (const auto& own : own_addresses()) facts_.all_interfaces.push_back(own.interface);
    facts_.inherited = current_environment();
    facts_.train_program = fs::path(own_program_path()).replace_filename("muster-train");
    // It is in the image or on the host's PATH, and we have been copied there alone.
    if (!job_.spec.backend.capabilities().shares_files) facts_.train_program = "muster-train";
    if (const fs::path logs = options.job_dir / kStoredLogs; !keeps_logs() && is_folder(logs)) {
      output_copy_.emplace(logs / formatted("launch-{}-node-{}.log", options.launch, node_),
                           job_.spec.log_limit.value_or(Bytes{kDefaultLogLimit}).count);
    }
  }

  // Returns the exit code.
  int run() {
    prepare();
    for (Instant next_step = now(); !dismissed_;) {
      Poller poller;
      poller.watch(signals_.fd(), [] {});
      poller.watch(link_.desired().fd(), [] {});
      // Output then waits in its pipes, so that none is lost and memory stays bounded.
      const bool is_behind = disk_queue().is_behind();
      if (setup_ && !is_behind) setup_->watch(poller);
      if (group_ && !is_behind) group_->watch(poller);
      standbys_.watch(poller);
      if (checker_) checker_->watch(poller);
      const Duration tick = is_behind           ? kLookAtWritesEvery
                            : report_.unwritten ? kTimeToWrite
                                                : lease_.tick();
      poller.wait_until(std::min({next_step, now() + tick, lease_.expiry()}));
      const Instant woke_at = now();
      if (const Duration pause = lease_.skip_pause(woke_at); group_) group_->postpone_stop(pause);
      next_step = step(woke_at);
      if (checker_) next_step = std::min(next_step, checker_->deadline());
      if (!dismissed_ && woke_at >= lease_.expiry()) return kExitGaveUp;
    }
    return 0;
  }

 private:
  [[nodiscard]] bool keeps_logs() const {
    return job_.spec.backend.capabilities().has_job_directory;
  }

  // An agent that is evicted must go, even if its leader has gone first.
  Instant leave() {
    if (group_ && !report_.swept) return Instant::max();
    if (!swept_at_) swept_at_ = now();
    if (now() < *swept_at_ + kTimeToReport) return *swept_at_ + kTimeToReport;
    throw Error(ErrorKind::Unavailable, "its node was told to stop");
  }

  // Empty if there is no place for it.
  [[nodiscard]] fs::path place_probe() const {
    if (platform_.prefers_own_disk()) {
      if (fs::path own = install_probe_on_node(); !own.empty()) return own;
    }
    if (const auto shared = setting("MUSTER_PROBE_FOLDER")) {
      if (fs::path own = fs::path(*shared) / probe_digest(); install_probe(own)) return own;
    }
    return install_probe(place_.launch.probe()) ? place_.launch.probe() : fs::path();
  }

  [[nodiscard]] bool checks_nodes() const { return job_.spec.failure_policy.check_nodes != false; }

  [[nodiscard]] Verdict launch_failure(const Error& error) const {
    Verdict verdict{.reason = Reason::LaunchFailed,
                    .message = sentence(formatted("On {}, {}", report_.host, error.what())),
                    .hint = error.fix().empty() ? "Check the job's paths on that node."
                                                : sentence(error.fix())};
    if (const auto hint = platform_.hint_for_checkpoint_dir();
        hint && !is_folder(job_.checkpoint_dir))
      verdict.hint = *hint;
    return verdict;
  }

  void make_checkpoint_dir() {
    try {
      make_directories(job_.checkpoint_dir);
    } catch (const Error& error) {
      // Only the other nodes can show whether the job or the machine is at fault.
      if (!checks_nodes() || !NodeChecker::has_other_machines(job_.spec, report_)) throw;
      without_folder_ = launch_failure(error);
    }
  }

  void prepare() {
    link_.report(report_, true);
    try {
      platform_.await_files({job_.spec.working_dir});
      make_checkpoint_dir();
      if (job_.spec.probe != false) place_.probe = place_probe();
      facts_.gpu_maker = gpu_maker(facts_.inherited);
      if (job_.spec.gpus_per_node() > 0) {
        const GpuPool pool = find_gpus(facts_.inherited);
        report_.gpus = pool.ids();
        const auto first = parse_integer(setting(kFirstGpuVariable).value_or("")).value_or(0);
        report_.gpus.erase(
            report_.gpus.begin(),
            report_.gpus.begin() + std::clamp<std::int64_t>(first, 0, std::ssize(pool.gpus)));
        pool.fix_numbering(facts_.inherited);
      }
      platform_.add_variables(facts_.inherited);
      platform_.check_node(job_.spec, facts_.inherited, report_.gpus);
      if (job_.spec.setup.empty()) {
        become_ready();
      } else {
        setup_.emplace(job_.spec, facts_.inherited, own_variables(),
                       OutputPlace{keeps_logs() ? place_.launch.setup_log(node_) : fs::path(),
                                   formatted("[setup {}] ", node_), job_.spec.log_limit});
      }
    } catch (const Error& error) {
      report_.trouble = launch_failure(error);
    }
    link_.report(report_, true);
  }

  [[nodiscard]] Environment own_variables() const {
    return setup_variables(job_.spec, job_.job_id, job_.checkpoint_dir, node_);
  }

  void become_ready() {
    // A job that asks for no GPUs uses whichever its own `env` and `setup` leave visible.
    Environment seen = facts_.inherited;
    if (!setup_) {
      for (const auto& [name, value] : own_variables()) seen[name] = value;
    }
    if (!job_.spec.gpus_per_rank) {
      const GpuPool pool = find_gpus(seen);
      report_.gpus = pool.ids();
      report_.gpu_fault = pool.fault;
      facts_.gpu_maker = pool.maker;
      // HIP would apply one list after the other, where Slurm has set both.
      const auto rocr = lookup(seen, "ROCR_VISIBLE_DEVICES");
      if (pool.maker == GpuMaker::Amd && rocr && rocr == lookup(seen, "CUDA_VISIBLE_DEVICES"))
        show_only(pool.maker, report_.gpus, facts_.inherited);
      facts_.has_no_accelerator = pool.gpus.empty() && !has_accelerator_files();
    }
    facts_.set_by_nccl_conf = variables_in_nccl_conf(seen, job_.spec.working_dir);
    facts_.shell = choose_shell(seen);
    platform_.await_files(files_run_by(job_.spec));
    if (job_.spec.config_file) platform_.await_files({job_.spec.config_file->path});
    // One node is enough to look, and rank 0's is where checkpoints are written.
    if (node_ == 0 && job_.spec.failure_policy.allows_restarts())
      checkpoints_.emplace(job_.checkpoint_dir);
    report_.ready = !checks_nodes();
    if (report_.ready) return;
    report_.check = checker_.emplace(job_, node_, facts_, report_, without_folder_).report();
    note_check();
  }

  // Returns whether a check has ended. The node is ready once its first has.
  bool note_check() {
    if (!checker_ || !checker_->take_news()) return false;
    report_.check = checker_->report();
    report_.ready = true;
    return true;
  }

  void on_setup_exit(ExitStatus exit) {
    report_.trouble = setup_->finish(exit, report_.host, facts_);
    for (const auto& daemon : descendants()) place_.spared.push_back(daemon.pid);
    if (!report_.trouble) become_ready();
    link_.report(report_, true);
  }

  void on_signal(int signal) {
    if (signal == kOrphaned) give_up_as_orphan();
    // After `scontrol suspend`, the leader's silence proves nothing.
    if (signal == SIGCONT) lease_.resume(now());
    if (signal == SIGCHLD || signal == SIGCONT) return;
    report_.signal = signal;
    if (platform_.is_evicted_by_signals() && group_)
      group_->stop(job_.spec.failure_policy.grace_period, SIGTERM);
    link_.report(report_, true);
  }

  void stand_by_as_spare(const DesiredState& desired) {
    if (std::exchange(prepared_in_attempt_, desired.attempt.attempt) == desired.attempt.attempt ||
        !has_probe(place_.probe))
      return;
    standbys_.dismiss();
    NodeFacts facts = facts_;
    facts.interface = desired.interface;
    facts.agent_socket = standbys_.agent_socket();
    standbys_.start(
        WorkerGroup::requests_for(job_.spec, desired.attempt.next(), desired.plan, facts, place_),
        job_.spec.separates_stderr());
  }

  void apply(const DesiredState& desired) {
    const AgentAction action = action_for(desired, version_applied_, report_.attempt);
    if (desired.version > version_applied_ && desired.want == Want::Wait &&
        !desired.plan.ranks.empty())
      stand_by_as_spare(desired);
    if (desired.version > version_applied_ && checker_) checker_->apply(desired);
    version_applied_ = std::max(version_applied_, desired.version);
    if (action == AgentAction::Start || action == AgentAction::Skip)
      report_.wrote_checkpoint = report_.unwritten = report_.has_standbys = false;
    if (action == AgentAction::Start) {
      auto counted_values = group_ ? group_->counted_values() : ReportCounter::Values{};
      WorkerGroup::Place place = place_;
      if (checker_) append(place.spared, checker_->pids());
      group_.emplace(job_.spec, desired, facts_, std::move(place), standbys_,
                     std::move(counted_values));
      group_->describe(report_);
    } else if (action == AgentAction::Skip) {
      group_.reset();
      report_.attempt = desired.attempt.attempt;
      report_.processes.clear();
      report_.snapshots.clear();
      report_.paused.clear();
      report_.score.reset();
      report_.logged.reset();
      report_.warm.reset();
      report_.why_cold.clear();
      report_.swept = true;
      link_.report(report_, true);
    } else if (action == AgentAction::Stop && group_) {
      group_->stop(desired.grace, desired.signal, desired.stalled);
    }
    dismissed_ |= action == AgentAction::Leave;
  }

  bool reap() {
    return reap_children([&](pid_t pid, ExitStatus exit) {
      standbys_.on_exit(pid, exit);
      if (checker_) checker_->on_exit(pid, exit);
      if (group_) {
        group_->on_exit(pid, exit);
      } else if (setup_ && pid == setup_->pid()) {
        on_setup_exit(exit);
      }
    });
  }

  void report_group(bool is_urgent) {
    group_->describe(report_);
    report_.has_standbys = !standbys_.pids().empty();
    if (report_.swept) {
      report_.unwritten = !disk_queue().wait_until_done(kTimeToWrite);
      group_->describe(report_);  // The last writes may have failed.
      if (checkpoints_ && !report_.unwritten)
        report_.wrote_checkpoint |= checkpoints_->has_changed();
    }
    link_.report(report_, is_urgent);
  }

  // Returns when it next has something to do.
  Instant step(Instant woke_at) {
    for (const int signal : signals_.take()) on_signal(signal);
    // Before any order to stop, so that a process that has already failed is not excused.
    bool has_children = reap();
    for (const auto& desired : link_.desired().take()) {
      apply(trusts_leader_ ? desired : vetted(desired, job_, report_));
      has_children = reap();
    }
    if (note_check()) link_.report(report_, true);
    const bool evicted = platform_.is_evicted_by_signals() && report_.signal != 0 && !dismissed_;
    if (!group_) return evicted ? leave() : Instant::max();
    const Instant next = group_->advance(has_children, woke_at);
    // Ranks that a watchdog or a leader has just killed have not failed.
    if (is_pending(kOrphaned)) give_up_as_orphan();
    const WorkerGroup::News news = group_->take_news();
    const bool has_caught_up = report_.unwritten && disk_queue().wait_until_done(0s);
    if (news != WorkerGroup::News::None || has_caught_up)
      report_group(news == WorkerGroup::News::Urgent || has_caught_up);
    return evicted ? std::min(next, leave()) : next;
  }

  int node_;
  bool trusts_leader_;
  Lease lease_;
  Signals signals_{SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGCONT, kOrphaned};
  LeaderLink link_;
  const Briefing& job_;
  const AgentPlatform& platform_;
  WorkerGroup::Place place_;
  std::optional<OutputCopy> output_copy_;
  NodeFacts facts_;
  NodeReport report_;
  std::optional<Setup> setup_;
  std::optional<Verdict> without_folder_;
  std::optional<NodeChecker> checker_;
  Standbys standbys_;
  std::optional<WorkerGroup> group_;
  std::optional<CheckpointWatch> checkpoints_;
  std::int64_t version_applied_ = 0;
  int prepared_in_attempt_ = 0;
  std::optional<Instant> swept_at_;
  bool dismissed_ = false;
};

std::optional<OwnBriefing> own_briefing(const AgentOptions& options) {
  return read_record<OwnBriefing>(
      OwnBriefing::path_in(JobDirectory(options.job_dir).launch(options.launch)));
}

std::string key_for(const AgentOptions& options, const std::optional<OwnBriefing>& own) {
  return own ? own->key
             : launch_key(read_token(JobDirectory(options.job_dir).token()), options.launch);
}

// The note would take a second or more, in which a spare could have started.
void say_farewell(const AgentOptions& options, const std::string& how) {
  try {
    const JobDirectory job(options.job_dir);
    if (const auto leader = read_record<LeaderAddress>(job.launch(options.launch).leader_address()))
      send_farewell(*leader, key_for(options, own_briefing(options)), options.node, how);
  } catch (const Error&) {
    // The note or the silence will have to do.
  }
}

void report_exit(const AgentOptions& options, ExitStatus exit, Duration node_timeout) {
  const LaunchDirectory launch = JobDirectory(options.job_dir).launch(options.launch);
  std::optional<int> leader;
  try {
    if (const auto address =
            options.node == 0 ? read_record<LeaderAddress>(launch.leader_address()) : std::nullopt)
      leader = address->pid;
    // A leader on another machine would otherwise learn of it only from the silence.
    if (const fs::path note = launch.node_note(options.node); !options.leader && !path_exists(note))
      write_record(note, NodeNote{.how = describe_agent_exit(exit, node_timeout)});
  } catch (const Error&) {
    // The silence will have to do.
  }
  if (!options.leader && exit.code != kExitGaveUp && options.node > 0)
    say_farewell(options, describe_agent_exit(exit, node_timeout));
  if (exit.code == kExitGaveUp || exit.signal == SIGSTOP) wake_leader(leader.value_or(getppid()));
}

}  // namespace

int node_index_from(const std::string& variable) {
  const auto index = parse_integer(setting(variable.c_str()).value_or(""));
  if (!index) throw Error(ErrorKind::Usage, variable + " does not hold this node's number");
  return static_cast<int>(*index);
}

int run_agent(const AgentOptions& options) {
  const JobDirectory job(options.job_dir);
  const fs::path note = job.launch(options.launch).node_note(options.node);
  const Lease lease;
  const ExitStatus exit = run_under_watchdog(
      [&] {
        raise_open_file_limit();
        if (!options.leader) await_submitted_file(job.token());
        unseal_secrets(job);
        const auto own = own_briefing(options);
        const std::string key = key_for(options, own);
        const LeaderSearch leader =
            options.leader ? LeaderSearch{options.leader->port, {{options.leader->host, ""}}, {}}
                           : find_leader(job.launch(options.launch), key);
        if (leader.failure) {
          write_record(note,
                       NodeNote{.how = "could not reach its leader", .verdict = leader.failure});
          return 1;
        }
        return Agent(options, key, leader, lease, own ? &own->briefing : nullptr).run();
      },
      lease);
  if (!exit.ok()) report_exit(options, exit, lease.length());
  return exit.signal != 0 ? 128 + exit.signal : exit.code;
}

}  // namespace muster
