#include "worker/leader/leader.h"

#include "common/command_line.h"
#include "worker/leader/agent_port.h"
#include "worker/leader/cluster_agents.h"
#include "worker/leader/cluster_duties.h"
#include "worker/leader/local_agents.h"
#include "worker/leader/recorder.h"
#include "worker/leader/stop_requests.h"
#include "worker/leader/succession.h"

namespace muster {
namespace {

constexpr Duration kTimeToLeave = 3s;
constexpr Duration kTimeToDie = 10s;
constexpr Duration kLateAsIfSuspended = 1s;

Moment moment() { return {now(), wall_clock()}; }

class Leader {
 public:
  Leader(const LaunchPlan& plan, LeaderOptions options)
      : plan_(plan),
        spec_(plan.job.spec),
        directory_(plan.dir),
        options_(std::move(options)),
        stop_requests_(directory_, std::move(options_.lifeline), options_.cluster ? 500ms : 100ms),
        token_(read_token(directory_.token())),
        recorder_(plan, options_.launch, token_) {
    status_.id = plan.id;
    status_.dir = plan.dir;
    if (options_.cluster) duties_.emplace(plan, options_.launch, *options_.cluster, recorder_);
  }

  int run() {
    adopt_orphans();
    raise_open_file_limit();
    Ending ending;
    try {
      const auto early = duties_ ? take_over() : wait_for_gpus();
      if (is_final(status_.phase)) {
        if (duties_)
          duties_->announce("It had already ended, and a job ends once. Submit it again.");
        return exit_code_of(status_.phase);
      }
      ending = early ? *early : supervise();
    } catch (const std::exception& error) {
      const auto* ours = dynamic_cast<const Error*>(&error);
      const bool has_fix = ours != nullptr && !ours->fix().empty();
      ending = Ending::failure(
          {.reason = status_.attempts.empty() ? Reason::LaunchFailed : Reason::Unknown,
           .message = sentence(error.what()),
           .hint = has_fix ? sentence(ours->fix()) : "See muster.log, in the launch's directory."});
    }
    kill_descendants(kTimeToDie);
    lease_.locks.clear();
    if (duties_) ending = duties_->conclude(ending, status_);
    if (ending.phase == Phase::Pending)
      recorder_.record(Event::warning(*ending.verdict, wall_clock()));
    status_.end(ending, wall_clock());
    recorder_.record_ending(status_);
    if (duties_) duties_->announce(ending);
    if (duties_) duties_->take_leave(ending);
    return exit_code_of(ending.phase);
  }

 private:
  // Returns the ending if this launch should start nothing.
  std::optional<Ending> take_over() {
    Inheritance inherited = inherit(plan_, options_.launch);
    status_ = std::move(inherited.status);
    if (is_final(status_.phase) || inherited.refusal) return inherited.refusal;
    duties_->announce(formatted("Launch {}. `muster logs {}` shows what its ranks print.",
                                options_.launch, plan_.id));
    if (inherited.wait > 0s) {
      status_.enter(Phase::Starting,
                    formatted("Waiting {} for any rank of the last launch to be stopped.",
                              approximate(inherited.wait)),
                    wall_clock());
      recorder_.record(Event::of_phase(status_, wall_clock()));
      recorder_.record(status_);
    }
    for (const Instant until = now() + inherited.wait;; duties_->beat()) {
      if (const auto& request = stop_requests_.check())
        return Ending{Phase::Cancelled, request->why};
      if (now() >= until) return std::nullopt;
      sleep_for(100ms);
    }
  }

  // Queue time, so it has no deadline. Returns the ending if the job is cancelled meanwhile.
  std::optional<Ending> wait_for_gpus() {
    if (spec_.gpus_per_node() == 0) return std::nullopt;
    GpuLessor lessor(plan_.id, spec_.nodes * spec_.gpus_per_node(), current_environment());
    for (;;) {
      if (const auto& request = stop_requests_.check())
        return Ending{Phase::Cancelled, request->why};
      if (auto lease = lessor.try_lease()) {
        lease_ = std::move(*lease);
        break;
      }
      if (status_.message != lessor.reason()) {
        status_.enter(Phase::Pending, lessor.reason(), wall_clock());
        recorder_.record(Event::of_phase(status_, wall_clock()));
        recorder_.record(status_);
      }
      Poller poller;
      stop_requests_.watch(poller);
      poller.wait_until(stop_requests_.next_check());
    }
    if (lease_.warning) {
      status_.warnings.push_back(*lease_.warning);
      recorder_.record(Event::warning(*lease_.warning, wall_clock()));
    }
    return std::nullopt;
  }

  std::unique_ptr<Agents> start_agents(const LaunchFacts& launch, int port) {
    if (duties_) {
      duties_->publish(launch, port);
      // A container cannot mount a folder that is not there yet.
      std::error_code left_to_the_agents;
      if (!spec_.checkpoint_dir.empty())
        fs::create_directories(spec_.checkpoint_dir, left_to_the_agents);
      return std::make_unique<ClusterAgents>(plan_, launch.number, options_.cluster->launcher,
                                             options_.pass_input);
    }
    std::vector<int> locks;
    if (options_.alive >= 0) locks.push_back(options_.alive);
    for (const Fd& lock : lease_.locks) locks.push_back(lock.get());
    return std::make_unique<LocalAgents>(
        plan_, lease_.granted,
        LocalAgents::Options{launch.number, port, options_.pass_input, locks});
  }

  Ending supervise() {
    const ReservedPort master_port = reserve_port();
    LaunchFacts launch{
        options_.launch, directory_.checkpoint_dir(spec_), {"localhost", master_port.number}, "lo"};
    if (duties_) duties_->complete(launch);
    AgentPort port(launch.master_choices.empty() ? "127.0.0.1" : "*",
                   launch_key(token_, launch.number), {plan_.id, launch.checkpoint_dir, spec_});
    Supervisor supervisor(spec_, status_, launch, moment());
    record_progress(supervisor);
    const auto agents = start_agents(launch, port.port());
    // In a step that Slurm started, the other nodes' agents are no children of ours.
    const bool has_strangers = duties_ && options_.cluster->launcher.empty();

    for (Instant leave_by = Instant::max(), due = now(); now() < leave_by;) {
      const auto& request = stop_requests_.check();
      // Slurm also sends SIGCONT before its SIGTERM, when a node's silence may be the cause.
      if (stop_requests_.take_resumption() && now() > due + kLateAsIfSuspended)
        supervisor.resume(moment());
      due = stop_requests_.next_check();
      unrecorded_ |= port.deliver(supervisor, moment());
      if (duties_) {
        duties_->attend(supervisor, request, moment());
        unrecorded_ |= port.deliver(supervisor, moment());  // Asking Slurm may have taken long.
      } else if (request) {
        supervisor.cancel(request->why, request->force, moment());
      }
      const bool agents_left = agents->reap(supervisor, moment());
      supervisor.advance(moment());
      port.answer_polls(supervisor, now());
      record_progress(supervisor);
      if (supervisor.ending()) {
        if (!agents_left && (!has_strangers || port.has_dismissed_all())) break;
        const bool hopeless = supervisor.has_lost_a_node() && !duties_;
        leave_by = std::min(leave_by, now() + (hopeless ? 0s : kTimeToLeave));
      }
      Poller poller;
      stop_requests_.watch(poller);
      poller.watch(port.fd(), [] {});
      if (!supervisor.awaits_leave_to_restart())
        poller.wait_until(std::min(leave_by, stop_requests_.next_check()));
    }
    if (duties_) duties_->review(supervisor);
    status_ = supervisor.status();
    return *supervisor.ending();
  }

  // A change of phase is recorded at once, and progress at a pace that a large job can afford.
  void record_progress(Supervisor& supervisor) {
    const std::vector<Event> events = supervisor.take_events();
    for (const Event& event : events) recorder_.record(event);
    unrecorded_ |= orders_seen_ != supervisor.orders_version();
    orders_seen_ = supervisor.orders_version();
    if (events.empty() && (!unrecorded_ || now() < next_record_)) return;
    status_ = supervisor.status();
    recorder_.record(status_);
    unrecorded_ = false;
    next_record_ = now() + std::clamp<Duration>(spec_.world_size() * 2ms, 200ms, 5s);
  }

  const LaunchPlan& plan_;
  const JobSpec& spec_;
  JobDirectory directory_;
  LeaderOptions options_;
  StopRequests stop_requests_;
  std::string token_;
  Recorder recorder_;
  std::optional<ClusterDuties> duties_;
  JobStatus status_;
  GpuLease lease_;
  bool unrecorded_ = false;
  std::int64_t orders_seen_ = 0;
  Instant next_record_;
};

}  // namespace

int lead(const LaunchPlan& plan, LeaderOptions options) {
  return Leader(plan, std::move(options)).run();
}

}  // namespace muster
