#include "worker/leader/leader.h"

#include "worker/leader/agent_port.h"
#include "worker/leader/leader_clock.h"
#include "worker/leader/notifier.h"
#include "worker/protocol/cleanup.h"

namespace muster {
namespace {

constexpr Duration kTimeToLeave = 3s;
constexpr Duration kTimeToDie = 10s;
constexpr Duration kLongestTurn = 1s;
constexpr int kNodesPerMillisecond = 256;  // of the pause between turns
// Longer than a scheduler is given to answer.
constexpr Duration kLongestQuestion = 4min;
// If the leader dies, its account of time is this far behind at most.
constexpr Duration kRefreshEvery = 30s;

class Leader {
 public:
  Leader(const LaunchPlan& plan, const LeaderOptions& options, const MakePlatform& make_platform)
      : plan_(plan),
        spec_(plan.job.spec),
        directory_(plan.dir),
        launch_(options.launch),
        agents_key_(options.agents_key),
        stop_requests_(directory_, Fd(options.lifeline), options.look_every),
        token_(read_token(directory_.token())),
        recorder_(plan, launch_, token_),
        notifier_(plan, launch_),
        platform_(make_platform(recorder_)) {
    status_.id = plan.id;
    status_.dir = plan.dir;
  }

  int run() {
    adopt_orphans();
    raise_open_file_limit();
    Outcome outcome;
    try {
      const auto early = platform_->prepare(status_, stop_requests_);
      if (is_final(status_.phase)) return exit_code_of(status_.phase);
      notifier_.take_as_known(status_);
      outcome = early ? *early : supervise();
    } catch (const std::exception& error) {
      const std::string fix = fix_of(error);
      outcome = Outcome::failure(
          {.reason = status_.attempts.empty() ? Reason::LaunchFailed : Reason::Unknown,
           .message = sentence(error.what()),
           .hint = fix.empty() ? "See muster.log, in the launch's directory." : sentence(fix)});
    }
    clean_up(kTimeToDie);
    outcome = platform_->conclude(outcome, status_);
    if (outcome.phase == Phase::Pending)
      recorder_.record(Event::warning(*outcome.verdict, wall_clock()));
    status_.end(outcome, wall_clock());
    recorder_.record_outcome(status_);
    // Then the operator may queue the job again, and it tells of the ending if it does not.
    if (!recorder_.report().roll_call_timed_out) notifier_.observe(status_);
    notifier_.await_senders();
    platform_->before_exit(outcome);
    return exit_code_of(outcome.phase);
  }

 private:
  Moment moment() { return clock_.read(); }

  Outcome supervise() {
    const ReservedPort master_port = reserve_port();
    LaunchFacts launch{
        launch_, directory_.checkpoint_dir(spec_), {"localhost", master_port.number}, "lo"};
    platform_->complete(launch);
    Supervisor supervisor(spec_, status_, launch, moment());
    do {
      lead_agents(supervisor, launch);
      notifier_.await_senders();
    } while (platform_->can_replace_agents() && clean_up(kTimeToDie).empty() &&
             supervisor.restart_on_new_agents(moment()));
    if (!platform_->can_replace_agents()) supervisor.prefer_lost_node(moment());
    for (const Event& event : supervisor.take_events()) recorder_.record(event);
    platform_->review(supervisor, moment());
    status_ = supervisor.status();
    return *supervisor.outcome();
  }

  void lead_agents(Supervisor& supervisor, const LaunchFacts& launch) {
    AgentPort port({launch.master_choices.empty() ? "127.0.0.1" : "*", launch.leader_port},
                   agents_key_.value_or(launch_key(token_, launch.number)),
                   {plan_.id, launch.checkpoint_dir, spec_}, !agents_key_);
    const auto agents = platform_->start_agents(launch, port.port());
    port.accept_reports_until(now() + kLongestTurn);
    record_progress(supervisor);

    moment();
    clock_.take_absence();  // It was starting or waiting for GPUs, which is booked already.
    for (Instant leave_by = Instant::max(); moment().steady < leave_by;) {
      const auto& request = stop_requests_.check();
      note_absence(supervisor);
      unrecorded_ |= port.deliver(supervisor, moment());
      const bool may_ask = platform_->may_ask_scheduler(supervisor, request);
      if (may_ask) port.accept_reports_until(now() + kLongestQuestion);
      platform_->on_tick(supervisor, request, moment());
      if (may_ask) clock_.was_busy();
      if (const auto& outlook = recorder_.report().outlook) notifier_.anticipate(status_, *outlook);
      port.accept_reports_until(now() + kLongestTurn);
      unrecorded_ |= port.deliver(supervisor, moment());  // Asking a scheduler may have taken long.
      const bool agents_left = agents->reap(supervisor, moment());
      supervisor.advance(moment());
      port.answer_polls(supervisor, now());
      record_progress(supervisor);
      if (supervisor.outcome()) {
        if (!agents_left &&
            (!agents->has_external_agents() || port.has_dismissed(supervisor.count_agents())))
          break;
        const bool hopeless = supervisor.has_lost_a_node() && agents->are_all_here();
        leave_by = std::min(leave_by, moment().steady + (hopeless ? 0s : kTimeToLeave));
      }
      // A turn looks at every node, so a large job's reports are left to gather.
      if (const Duration pause = spec_.nodes / kNodesPerMillisecond * 1ms; pause > 0s)
        sleep_for(pause);
      Poller poller;
      stop_requests_.watch(poller);
      poller.watch(port.fd(), [] {});
      if (!supervisor.awaits_restart_approval() && moment().steady < leave_by)
        poller.wait_until(std::min(now() + clock_.tick(), stop_requests_.next_check()));
    }
  }

  void note_absence(Supervisor& supervisor) {
    const Moment time = moment();
    const Duration away = clock_.take_absence();
    // Slurm suspends a job's nodes one by one. It also sends SIGCONT before its SIGTERM, when a
    // node's silence may be the cause.
    if (stop_requests_.take_resumption() && away > 0s) {
      supervisor.resume(time, away);
    } else if (away > 0s) {
      supervisor.book_absence(time, away);
    }
  }

  // A change of phase is recorded at once, and progress at a pace that a large job can afford.
  void record_progress(Supervisor& supervisor) {
    if (const std::string error = recorder_.error(); !error.empty()) {
      supervisor.warn_of_disk(error, moment());
      unrecorded_ = true;
    }
    // An operator sees the leader end, and is spared the writes.
    if (spec_.backend.capabilities().has_job_directory && now() >= next_refresh_) {
      recorder_.refresh();
      next_refresh_ = now() + kRefreshEvery;
    }
    const std::vector<Event> events = supervisor.take_events();
    for (const Event& event : events) recorder_.record(event);
    if (const auto evidence = supervisor.take_evidence()) recorder_.record(*evidence);
    unrecorded_ |= desired_seen_ != supervisor.desired_version();
    desired_seen_ = supervisor.desired_version();
    if (events.empty() && (!unrecorded_ || now() < next_record_)) return;
    status_ = supervisor.status();
    recorder_.record(status_);
    notifier_.observe(status_);
    unrecorded_ = false;
    next_record_ = now() + std::clamp<Duration>(spec_.world_size() * 2ms, 200ms, 5s);
  }

  const LaunchPlan& plan_;
  const JobSpec& spec_;
  JobDirectory directory_;
  int launch_;
  std::optional<std::string> agents_key_;
  StopRequests stop_requests_;
  std::string token_;
  Recorder recorder_;
  Notifier notifier_;
  std::unique_ptr<LeaderPlatform> platform_;
  JobStatus status_;
  LeaderClock clock_{spec_.failure_policy.node_timeout};

  bool unrecorded_ = false;
  std::int64_t desired_seen_ = 0;
  Instant next_record_;
  Instant next_refresh_ = now() + kRefreshEvery;
};

}  // namespace

int lead(const LaunchPlan& plan, const LeaderOptions& options, const MakePlatform& make_platform) {
  const int code = Leader(plan, options, make_platform).run();
  disk_queue().wait_until_done();
  return code;
}

}  // namespace muster
