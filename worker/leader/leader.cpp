#include "worker/leader/leader.h"

#include "worker/leader/agent_port.h"
#include "worker/leader/local_agents.h"
#include "worker/leader/recorder.h"
#include "worker/leader/stop_requests.h"

namespace muster {
namespace {

constexpr Duration kTimeToLeave = 3s;
constexpr Duration kTimeToDie = 10s;

Moment moment() { return {now(), wall_clock()}; }

class Leader {
 public:
  Leader(const LaunchPlan& plan, LeaderOptions options)
      : plan_(plan),
        spec_(plan.job.spec),
        directory_(plan.dir),
        options_(std::move(options)),
        stop_requests_(directory_, std::move(options_.lifeline)),
        token_(read_token(directory_.token())),
        recorder_(plan, options_.launch, token_) {
    status_.id = plan.id;
    status_.dir = plan.dir;
  }

  int run() {
    adopt_orphans();
    raise_open_file_limit();
    Ending ending;
    try {
      const auto cancelled = wait_for_gpus();
      ending = cancelled ? *cancelled : supervise();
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
    status_.end(ending, wall_clock());
    recorder_.record_ending(status_);
    return exit_code_of(ending.phase);
  }

 private:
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

  Ending supervise() {
    const ReservedPort master_port = reserve_port();
    const LaunchFacts launch{
        options_.launch, directory_.checkpoint_dir(spec_), {"localhost", master_port.number}, "lo"};
    AgentPort port("127.0.0.1", launch_key(token_, launch.number),
                   {plan_.id, launch.checkpoint_dir, spec_});
    Supervisor supervisor(spec_, status_, launch, moment());
    std::vector<int> locks;
    if (options_.alive >= 0) locks.push_back(options_.alive);
    for (const Fd& lock : lease_.locks) locks.push_back(lock.get());
    LocalAgents agents(plan_, lease_.granted,
                       {launch.number, port.port(), options_.pass_input, locks});

    for (Instant leave_by = Instant::max(); now() < leave_by;) {
      const auto& request = stop_requests_.check();
      unrecorded_ |= port.deliver(supervisor, moment());
      if (request) supervisor.cancel(request->why, request->force, moment());
      const bool agents_left = agents.reap(supervisor, moment());
      supervisor.advance(moment());
      port.answer_polls(supervisor, now());
      record_progress(supervisor);
      if (supervisor.ending()) {
        if (!agents_left) break;
        leave_by = std::min(leave_by, now() + (supervisor.has_lost_a_node() ? 0s : kTimeToLeave));
      }
      Poller poller;
      stop_requests_.watch(poller);
      poller.watch(port.fd(), [] {});
      poller.wait_until(std::min(leave_by, stop_requests_.next_check()));
    }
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
