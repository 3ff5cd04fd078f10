#pragma once

#include "worker/leader/leader.h"
#include "worker/leader/venue.h"

namespace muster {

// What a leader does only under a scheduler: show that it lives, offer its addresses, ask why it
// is being stopped, and ask for another launch.
class SlurmVenue : public Venue {
 public:
  SlurmVenue(const LaunchPlan& plan, const LeaderOptions& options, Recorder& recorder);

  std::optional<Ending> prepare(JobStatus& status, StopRequests& stop_requests) override;
  void complete(LaunchFacts& facts) const override;
  std::unique_ptr<Agents> start_agents(const LaunchFacts& facts, int leader_port) override;
  void attend(Supervisor& supervisor, const std::optional<StopRequest>& request,
              Moment time) override;
  // The ranks may have gone before any signal reached the leader.
  void review(Supervisor& supervisor, Moment time) override;
  // It may have the job requeued.
  Ending conclude(Ending own, const JobStatus& status) override;
  void take_leave(const Ending& ending) override;

 private:
  // Tells the agents where the leader listens.
  void publish(const LaunchFacts& facts, int port) const;
  // For whoever reads the batch job's own output.
  void announce(const std::string& text) const;
  void announce(const Ending& ending);
  [[nodiscard]] bool is_batch() const { return scheduler_.can_requeue(); }
  // Slurm does not say why it requeues a job, but does say which nodes it has given up.
  [[nodiscard]] std::optional<Verdict> node_given_up() const;
  void ask_at_the_end(const Ending& own);
  Ending seek_another_launch(Ending disruption, const JobStatus& status);

  const LaunchPlan& plan_;
  int launch_;
  const Cluster& cluster_;
  bool pass_input_;
  Recorder& recorder_;
  LaunchDirectory directory_;
  Scheduler scheduler_;
  Ruling ruling_;
  bool asked_about_signal_ = false, asked_at_the_end_ = false;
  std::string announced_;
  std::optional<Ending> cancellation_;
  StopRequests* stop_requests_ = nullptr;
  std::optional<Periodic> heartbeat_;
};

}  // namespace muster
