#pragma once

#include "backends/slurm/node_choice.h"
#include "backends/slurm/renewal_clock.h"
#include "backends/slurm/slurm_control.h"
#include "worker/leader/cluster_agents.h"
#include "worker/leader/leader.h"

namespace muster {

// The nodes that Slurm gave a launch. The leader is on the first.
struct SlurmNodes {
  Strings hosts;  // if known
  NodeLauncher launcher;
};

// What a leader does only under Slurm: show that it lives, offer its addresses, ask why it
// is being stopped, and ask for another launch.
class SlurmPlatform : public LeaderPlatform {
 public:
  SlurmPlatform(const LaunchPlan& plan, const LeaderOptions& options, SlurmNodes nodes,
                SlurmCommands commands, Recorder& recorder);

  std::optional<Outcome> prepare(JobStatus& status, StopRequests& stop_requests) override;
  void complete(LaunchFacts& facts) const override;
  std::unique_ptr<Agents> start_agents(const LaunchFacts& facts, int leader_port) override;
  [[nodiscard]] bool may_ask_scheduler(const Supervisor& supervisor,
                                       const std::optional<StopRequest>& request) const override;
  void on_tick(Supervisor& supervisor, const std::optional<StopRequest>& request,
               Moment time) override;
  // The ranks may have gone before any signal reached the leader.
  void review(Supervisor& supervisor, Moment time) override;
  // It may have the job requeued.
  Outcome conclude(Outcome own, const JobStatus& status) override;
  void before_exit(const Outcome& outcome) override;

 private:
  // Tells the agents where the leader listens.
  void publish(const LaunchFacts& facts, int port) const;
  // For whoever reads the batch job's own output.
  void announce(const std::string& text) const;
  void announce(const Outcome& outcome);
  [[nodiscard]] bool is_batch() const { return scheduler_.can_requeue(); }
  // Slurm does not say why it requeues a job, but does say which nodes it has given up.
  [[nodiscard]] std::optional<Verdict> node_given_up() const;
  // So that the home's later jobs avoid them too.
  void remember(const std::vector<ExcludedNode>& excluded);
  // Nothing if the next launch could not do without the newest of them.
  [[nodiscard]] std::optional<Avoidance> way_around(std::vector<ExcludedNode> excluded) const;
  void watch_time(Supervisor& supervisor);
  void ask_at_the_end(const Outcome& own);
  // What explains the loss of a node, if its step was killed for the memory that it used.
  [[nodiscard]] std::optional<Outcome> lack_of_memory(const JobStatus& status) const;
  Outcome seek_another_launch(Outcome disruption, const JobStatus& status);

  const LaunchPlan& plan_;
  int launch_;
  SlurmNodes nodes_;
  bool pass_input_;
  Recorder& recorder_;
  LaunchDirectory directory_;
  SlurmControl scheduler_;
  SlurmJobState job_state_;
  bool asked_about_signal_ = false, asked_at_the_end_ = false;
  std::optional<RenewalClock> renewal_clock_;
  bool asks_time_next_ = false;  // decided a turn ahead, for may_ask_scheduler
  Timestamp remembered_until_;
  bool sought_a_way_ = false;
  std::string announced_;
  std::optional<Outcome> cancellation_;
  StopRequests* stop_requests_ = nullptr;
  std::optional<Periodic> heartbeat_;
};

}  // namespace muster
