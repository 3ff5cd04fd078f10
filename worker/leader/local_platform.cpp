#include "worker/leader/local_platform.h"

#include "worker/leader/local_agents.h"

namespace muster {
namespace {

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
    GpuLessor lessor(plan_.id, spec.nodes * spec.gpus_per_node(), current_environment(),
                     spec.share_of_each_gpu(), submitted);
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

  std::unique_ptr<Agents> start_agents(const LaunchFacts& facts, int leader_port) override {
    std::vector<int> locks;
    if (options_.alive >= 0) locks.push_back(options_.alive);
    for (const Fd& lock : lease_.files) locks.push_back(lock.get());
    for (const Fd& lock : lease_.boards) locks.push_back(lock.get());
    return std::make_unique<LocalAgents>(
        plan_, lease_.granted,
        LocalAgents::Options{facts.number, leader_port, options_.pass_input, locks});
  }

  void attend(Supervisor& supervisor, const std::optional<StopRequest>& request,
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

std::unique_ptr<LeaderPlatform> make_local_platform(const LaunchPlan& plan,
                                                    const LeaderOptions& options,
                                                    Recorder& recorder) {
  return std::make_unique<LocalPlatform>(plan, options, recorder);
}

}  // namespace muster
