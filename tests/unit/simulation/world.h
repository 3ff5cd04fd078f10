// One job in a seeded world that loses, repeats and reorders messages, and crashes, freezes and
// cuts off its parts. The decisions are the product's own: the Supervisor, an agent's action_for,
// a launch's requeue state and the reconciler. Processes, the network and the scheduler are played.
#pragma once

#include <list>
#include <map>
#include <random>
#include <set>
#include <string>

#include "controller/home/reconciler.h"
#include "worker/leader/supervisor.h"

namespace muster::simulation {

// Each can be taken away, to see that the simulation notices.
struct Safeguards {
  bool waits_out_the_last_launch = true;
  bool ranks_die_with_their_lease = true;
  bool agents_sweep_before_they_say_so = true;
};

struct RunResult {
  std::string violation;  // empty if there was none
  JobStatus status;
};

class World {
 public:
  World(unsigned seed, Safeguards safeguards);
  RunResult run();

 private:
  struct Agent {
    int crew = 0;  // the agents of one leader's port
    int launch = 0, node = 0;
    NodeReport report = {};
    std::int64_t applied = 0;
    Instant lease_ends = {}, report_at = {}, frozen_until = {}, cut_until = {};
    bool has_ranks = false;
    Instant ranks_end = {};
    bool is_stopping = false, is_dead = false;
  };
  struct Leader {
    int launch = 1;
    JobStatus status = {};
    Instant may_start_at = {}, frozen_until = {};
    std::optional<Supervisor> supervisor = {};
    LaunchReport report = {};
  };
  struct Given {
    int world_size = 0;
    std::set<int> ranks = {};
  };
  struct Message {
    Instant due;
    std::function<void()> arrive;
  };

  bool chance(double probability) { return std::bernoulli_distribution(probability)(random_); }
  int between(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }
  Duration up_to(Duration longest) { return 1ms * between(0, static_cast<int>(longest.count())); }
  bool mishap(double probability) { return time_ < calm_from_ && chance(probability * hazard_); }
  [[nodiscard]] Timestamp wall() const { return Timestamp(time_.time_since_epoch()); }
  [[nodiscard]] Moment moment() const { return {time_, wall()}; }

  void send(const std::function<void()>& arrive);
  void deliver();

  void start_agents();
  void add_agent();
  void run_agent(Agent& agent);
  void run_ranks(Agent& agent);
  void apply(Agent& agent, const DesiredState& desired);
  void report(Agent& agent);
  void kill_agent(Agent& agent);

  void start_launch();
  void run_leader();
  void end_launch(Outcome outcome);
  void lose_leader(bool requeue);
  void record(const JobStatus& status);

  void look_as_a_controller();
  void check_ranks();
  void check_outcome();
  void violate(const std::string& what);

  std::mt19937 random_;
  Safeguards safeguards_;
  JobSpec spec_;
  bool is_local_;
  double hazard_, loss_;
  Instant time_{1h}, calm_from_;
  std::list<Message> network_;

  std::list<Agent> agents_;
  int crew_ = 0, next_node_ = 0;
  std::optional<Leader> leader_;
  int launches_ = 0;
  std::optional<Instant> next_launch_at_;
  Timestamp heartbeat_;

  std::optional<LaunchReport> on_disk_, received_;
  std::optional<JobStatus> recorded_outcome_, seen_outcome_;
  bool cancel_requested_ = false;

  std::pair<int, int> newest_started_;                 // launch and attempt
  std::map<std::pair<int, int>, int> nodes_finished_;  // by the same
  std::map<std::pair<int, int>, Given> given_;
  std::string violation_;
};

}  // namespace muster::simulation
