#include "backends/local/local_platform.h"

#include <unistd.h>

#include "backends/backend_worker.h"
#include "worker/devices/gpu_lease.h"
#include "worker/protocol/agent_exit.h"

namespace muster {
namespace {

constexpr Duration kTimeForOrphans = 200ms;

// The job's agents, as children of the leader.
class LocalAgents : public Agents {
 public:
  // Agents hold the `locks` too, so that the job counts as alive, and its GPUs as taken, until the
  // last rank is dead, even if the leader is killed first.
  LocalAgents(const LaunchPlan& plan, const GpuPool& gpus, int launch, int leader_port,
              bool pass_input, const std::vector<int>& locks)
      : node_timeout_(plan.job.spec.failure_policy.node_timeout),
        outlives_a_node_(plan.job.spec.outlives_a_node()) {
    const JobSpec& spec = plan.job.spec;
    const auto offers = split_machine(spec, "", gpus.ids(), true);
    for (int node = 0; node < spec.nodes_with_spares(); ++node) {
      Spawn agent{.command = {own_program_path(), "node", "--job", plan.dir, "--launch",
                              std::to_string(launch), "--index", std::to_string(node), "--leader",
                              formatted("127.0.0.1:{}", leader_port)},
                  .environment = current_environment(),
                  .output = STDERR_FILENO,
                  .errors = STDERR_FILENO,
                  .inherit = locks,
                  .signal_when_orphaned = kOrphaned};
      if (node == 0 && pass_input) {
        agent.command.emplace_back("--pass-input");
        agent.input = STDIN_FILENO;
      }
      if (!gpus.gpus.empty()) {
        show_only(gpus.maker, offers[node].gpus, agent.environment);
        gpus.fix_numbering(agent.environment);
      }
      nodes_[spawn(agent)] = node;
    }
  }

  bool reap(Supervisor& supervisor, Moment time) override {
    reap_children([&](pid_t pid, ExitStatus exit) {
      if (const auto agent = nodes_.extract(pid)) ended_.emplace_back(agent.mapped(), exit);
    });
    if (!ended_.empty() && !has_killed_orphans()) return true;
    for (const auto& [node, exit] : std::exchange(ended_, {}))
      supervisor.lose(node, describe_agent_exit(exit, node_timeout_), time);
    return !nodes_.empty();
  }

 private:
  // The other agents may go on to a new attempt, so what a killed watchdog left must be dead first.
  bool has_killed_orphans() {
    std::vector<pid_t> watchdogs;
    watchdogs.reserve(nodes_.size());
    for (const auto& [pid, node] : nodes_) watchdogs.push_back(pid);
    for (const Instant deadline = now() + kTimeForOrphans; outlives_a_node_; sleep_for(2ms)) {
      const auto orphans = descendants(watchdogs);
      if (orphans.empty()) break;
      for (const ProcessInfo& orphan : orphans) kill(orphan.pid, SIGKILL);
      if (now() >= deadline) return false;
    }
    return true;
  }

  Duration node_timeout_;
  bool outlives_a_node_;
  std::vector<std::pair<int, ExitStatus>> ended_;
  std::map<pid_t, int> nodes_;
};

class LocalPlatform : public LeaderPlatform {
 public:
  LocalPlatform(const LaunchPlan& plan, const LeaderOptions& options, Recorder& recorder)
      : plan_(plan), options_(options), recorder_(recorder) {}

  // Waiting for GPUs is queue time, so it has no deadline.
  std::optional<Outcome> prepare(JobStatus& status, StopRequests& stop_requests) override {
    const JobSpec& spec = plan_.job.spec;
    if (spec.gpus_per_node() == 0) return std::nullopt;
    // By its record's date, since a job that came over ssh was submitted by another clock.
    const Timestamp submitted =
        modified_at(JobDirectory(plan_.dir).record()).value_or(wall_clock());
    GpuLessor lessor(plan_.id, spec.nodes_with_spares() * spec.gpus_per_node(),
                     current_environment(), spec.share_of_each_gpu(), submitted);
    for (;;) {
      if (const auto& request = stop_requests.check())
        return Outcome{Phase::Cancelled, request->why};
      if (auto lease = lessor.try_lease()) {
        lease_ = std::move(*lease);
        break;
      }
      if (status.message != lessor.reason()) {
        status.enter(Phase::Pending, lessor.reason(), wall_clock());
        recorder_.record(Event::of_phase(status, wall_clock()));
        recorder_.record(status);
      }
      Poller poller;
      stop_requests.watch(poller);
      poller.wait_until(stop_requests.next_check());
    }
    lessor_ = std::move(lessor);
    if (lease_.warning) {
      status.warnings.push_back(*lease_.warning);
      recorder_.record(Event::warning(*lease_.warning, wall_clock()));
    }
    return std::nullopt;
  }

  void complete(LaunchFacts& facts) const override {
    facts.last_call = plan_.job.spec.failure_policy.start_timeout;
  }

  std::unique_ptr<Agents> start_agents(const LaunchFacts& facts, int leader_port) override {
    std::vector<int> locks;
    if (options_.alive >= 0) locks.push_back(options_.alive);
    for (const Fd& lock : lease_.files) locks.push_back(lock.get());
    for (const Fd& lock : lease_.boards) locks.push_back(lock.get());
    return std::make_unique<LocalAgents>(plan_, lease_.granted, facts.number, leader_port,
                                         options_.pass_input, locks);
  }

  void on_tick(Supervisor& supervisor, const std::optional<StopRequest>& request,
               Moment time) override {
    if (request) supervisor.cancel(request->why, request->force, time);
    if (lessor_) lessor_->mend(lease_);
  }

  [[nodiscard]] bool can_replace_agents() const override { return true; }

  Outcome conclude(Outcome own, const JobStatus& /*status*/) override {
    lease_ = {};
    return own;
  }

 private:
  const LaunchPlan& plan_;
  const LeaderOptions& options_;
  Recorder& recorder_;
  std::optional<GpuLessor> lessor_;
  GpuLease lease_;
};

}  // namespace

int lead_on_this_machine(const LaunchPlan& plan, const LeaderOptions& options) {
  return lead(plan, options, [&](Recorder& recorder) {
    return std::make_unique<LocalPlatform>(plan, options, recorder);
  });
}

BackendWorker& local_worker() {
  static BackendWorker worker;
  return worker;
}

}  // namespace muster
