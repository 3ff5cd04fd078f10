// The leader's decisions, with no I/O and no clock of its own.
//
//   roll call -> pausing -> running -> stopping -> ended
//       ^           ^---------------------'          |   a restart, once every node has swept
//       '--------------------------------------------'   one on new agents, once the old are dead
//
// The first cause to stop is the one that counts. Every stage but running has a deadline.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "worker/diagnosis/hang_detector.h"
#include "worker/diagnosis/profiler.h"
#include "worker/diagnosis/rank_failure.h"
#include "worker/leader/goodput_tracker.h"
#include "worker/leader/node_checks.h"
#include "worker/leader/restart_policy.h"
#include "worker/leader/roster.h"

namespace muster {

struct Moment {
  Instant steady;
  Timestamp wall;
};

// A stop before the time limit, after which the job is queued again.
struct Renewal {
  Duration limit = 0s;
  Duration grace = 0s;
  int signal = SIGTERM;
};

struct LaunchFacts {
  int number = 1;
  std::string checkpoint_dir;
  Master master;
  std::string interface;
  // If there are any, the master's address and each node's interface follow from what nodes reach.
  Strings master_choices = {};
  Strings hosts = {};  // for naming a node that has not answered
  bool enforces_time_limit = true;
  bool asks_before_restart = false;
  bool time_limit_awaits_all_nodes = false;  // until when some may still be queued
  int leader_port = 0;                       // 0: any
  std::optional<int> granted_nodes = {};     // if a scheduler may give fewer than were asked for
  bool can_move = false;                     // to other machines, by way of a new launch
  // How long a job that could start smaller waits for the nodes that have not answered.
  std::optional<Duration> last_call = {};
};

class Supervisor {
 public:
  // `status` is the job's so far.
  Supervisor(JobSpec spec, JobStatus status, LaunchFacts launch, Moment start);

  // Nodes are named by their agents' numbers.
  void hear(int number, NodeReport report, Moment time);
  // `how` completes "The agent on HOST ...". The node's ranks must be dead.
  void lose(int number, const std::string& how, Moment time);
  void cancel(const std::string& why, bool force, Moment time);
  // Ends the launch if its ranks have not started. A node that is named is to blame, and the job
  // may do without it.
  void fail_roll_call(Verdict verdict, Moment time, std::optional<int> number = {});
  // The scheduler's word, which replaces whatever the ranks' endings seemed to say.
  void interrupt(const Outcome& cause, Moment time);
  // The launch is near the end of the time that its scheduler allows it.
  void renew(const Renewal& renewal) { renewal_ = renewal; }
  // The ranks that ended around the stop were ended by the scheduler, however it looked.
  void excuse_ranks() { ranks_excused_ = true; }
  void allow_restart() { restart_allowed_ = std::exchange(awaits_approval_, false); }
  void set_can_move(bool can_move) { launch_.can_move = can_move; }
  // The job was suspended, so its nodes' silence proves nothing.
  void resume(Moment time, Duration away = 0s);
  // Only for the account of time.
  void book_absence(Moment time, Duration away);
  void warn(Verdict warning, Moment time);
  // `what` could not be written. The job goes on.
  void warn_of_disk(const std::string& what, Moment time);
  // After an ending, where a lost agent can be replaced and every process of the launch is dead.
  // Returns whether it now calls the roll of new agents.
  bool restart_on_new_agents(Moment time);
  // After an ending, where only a new launch brings new agents. A failure that would have been
  // retried but for a lost node becomes that loss.
  void prefer_lost_node(Moment time);
  // Acts on what it has heard, and on deadlines.
  void advance(Moment time);

  // Grows whenever the desired state changes.
  [[nodiscard]] std::int64_t desired_version() const { return version_; }
  [[nodiscard]] DesiredState desired(int number) const;
  // Never in a final phase: the ending is recorded only once the agents have gone.
  [[nodiscard]] JobStatus status() const;
  [[nodiscard]] const std::optional<Outcome>& outcome() const { return outcome_; }
  [[nodiscard]] const Topology& topology() const { return topology_; }
  [[nodiscard]] const auto& excluded_nodes() const { return status_.excluded_nodes; }
  [[nodiscard]] bool has_lost_a_node() const;
  // Whether one that ran the last attempt's ranks has a fault.
  [[nodiscard]] bool has_bad_node() const;
  // Of a node that the job cannot do without.
  [[nodiscard]] bool was_signalled() const;
  // Those that have answered and not been lost.
  [[nodiscard]] int count_agents() const;
  // Whether the ranks have all finished, so that a request to stop comes too late to matter.
  [[nodiscard]] bool is_ending_by_itself() const {
    return cause_ && cause_->phase == Phase::Succeeded;
  }
  [[nodiscard]] bool roll_call_timed_out() const { return roll_call_timed_out_; }
  // Whether every node has swept, or has been silent for so long that it has killed its ranks.
  [[nodiscard]] bool is_settled(Instant time) const;
  [[nodiscard]] bool awaits_restart_approval() const { return awaits_approval_; }
  // The verdict on a node that has missed its reports, though not yet for `nodeTimeout`.
  [[nodiscard]] std::optional<Verdict> suspect(Moment time) const;
  std::optional<AttemptEvidence> take_evidence() { return std::exchange(evidence_, {}); }
  std::vector<Event> take_events() { return std::exchange(events_, {}); }

 private:
  enum class Stage { RollCall, Pausing, Running, Stopping, Ended };
  struct Restart {
    bool counts = true;
    Instant at;
  };
  using Node = Roster::Node;

  [[nodiscard]] Roster new_roster() const;
  void call_roll(Moment time);
  bool heed_troubles(Moment time);
  bool place_ranks(Moment time);
  void check_time_limit(Moment time);
  void begin_attempt(Moment time);
  void watch_ranks(Moment time);
  [[nodiscard]] std::string running_message() const;
  void heed_breakpoints(Moment time);
  void check_for_hangs(Moment time);
  void keep_evidence(const Verdict& verdict);
  void check_nodes(Moment time);
  void check_replacements(Moment time);
  void finish_stopping(Moment time);
  bool awaits_storage(Moment time);
  void follow_failure(bool is_clean, Moment time);
  [[nodiscard]] bool may_replace_nodes(const Verdict& verdict, Moment time) const;
  void regroup(const Verdict& verdict, Moment time);
  void announce_restart(const Verdict& verdict, const std::string& which, Moment time);
  bool plan_restart(Verdict verdict, Moment time);
  void await_restart(Moment time);
  void count_restart();
  [[nodiscard]] bool lacks_only_a_node(Moment time) const;
  void note_warmth(const NodeReport& report, Moment time);
  void note_steps(const NodeReport& report, Moment time);
  void note_resume(const ProcessSnapshot& seen);
  [[nodiscard]] std::int64_t first_step() const;
  void update_profile(const AttemptSnapshot& now, Moment time);
  void note_score(int node, const NodeReport& report, Moment time);
  void book_failure(Moment time);
  TimeAccount& account() { return *status_.time_spent; }
  // With no cause, the ranks' failures are judged once they have all ended.
  void stop(std::optional<Outcome> cause, const std::string& message, Duration grace, Moment time);
  void fail(Verdict verdict, Duration grace, Moment time);
  void end(Outcome outcome);
  void blame_node(const Node& node, const std::string& how, Moment time);
  void give_up(Node& node, const std::string& how, Moment time);
  // The machine is at fault: it runs no more ranks if any other can, and later launches avoid it.
  void condemn(Node& node, Verdict fault, Moment time);
  void blame_machines(const Verdict& verdict, Moment time);
  void blame_benched_node(Moment time);
  // These two return whether to wait. The second may lay the failure on a machine.
  bool awaits_first_checks(Moment time);
  bool awaits_checks(Verdict& verdict, Moment time);
  void heed_checks(Moment time);
  void pardon_nodes(Moment time);
  [[nodiscard]] bool can_regroup() const;
  [[nodiscard]] bool may_do_without_some() const;
  void enter(Phase phase, std::string message, Moment time);
  bool warn_of_remains(Moment time);

  [[nodiscard]] Verdict lost_node(const Node& node, const std::string& how) const;
  [[nodiscard]] bool is_current(const Node& node) const;

  [[nodiscard]] bool is_out_of_time(Moment time) const;
  [[nodiscard]] std::vector<EndedProcess> ended_processes() const;
  [[nodiscard]] std::vector<const NodeReport*> current_reports() const;
  [[nodiscard]] AttemptSnapshot snapshot() const;
  [[nodiscard]] Verdict judge_attempt() const;
  [[nodiscard]] FailedAttempt sum_up(const Verdict& verdict) const;
  [[nodiscard]] std::string name_of_node(const Node& node) const;
  [[nodiscard]] std::vector<int> ranks_of(const Node& node) const;
  [[nodiscard]] NodePlan plan_for_spare(const Node& spare) const;
  [[nodiscard]] Duration grace_after_failure() const;

  JobSpec spec_;
  JobStatus status_;
  LaunchFacts launch_;
  Instant started_at_, roll_call_began_;
  Stage stage_ = Stage::RollCall;
  Roster roster_;
  NodeChecks checks_;
  std::map<int, bool> pardonable_;  // by node: whether the launch came to it in spite of that
  Topology topology_;  // of the roster's members; with no devices until the roll call has ended
  bool are_ranks_placed_ = false, must_place_ranks_ = true;
  std::optional<Instant> enough_since_;
  bool spares_may_prepare_ = false;
  int attempt_ = 0, judged_attempt_ = 0;
  Reason last_reason_ = Reason::Unknown;
  std::vector<EndedProcess> failures_;  // of this attempt, in the order heard
  std::map<int, Instant> ended_at_;     // of this attempt, by rank
  bool has_true_failure_ = false;       // that no other rank's explains
  Instant attempt_began_at_, first_failure_at_;
  RestartPolicy restart_policy_;
  std::optional<Restart> restart_;
  GoodputTracker goodput_;
  std::optional<int> history_node_, scoring_node_;
  bool job_has_stepped_ = false, knows_first_step_ = false, has_saved_ = false;
  Profiler profiler_;
  Instant next_profile_;
  bool warned_of_disk_ = false;
  HangDetector hang_detector_;
  std::optional<AttemptEvidence> evidence_;
  Instant next_hang_check_;
  std::optional<Instant> paused_at_;  // of the last look, if a rank was in a debugger
  bool has_paused_ = false;
  std::vector<int> stalled_pids_;   // for which the attempt is stopped
  std::optional<Verdict> finding_;  // for which the ranks are stopped, though none has failed
  std::optional<Outcome> cause_;
  std::optional<Outcome> cancellation_;
  Duration grace_ = 0s;
  int signal_ = SIGTERM;
  bool roll_call_timed_out_ = false;
  std::optional<Instant> limit_from_;
  std::optional<Renewal> renewal_;
  bool awaits_approval_ = false, restart_allowed_ = false;
  bool ranks_excused_ = false;
  Instant stop_began_, stop_deadline_;
  std::optional<Outcome> outcome_;
  std::int64_t version_ = 0;
  std::vector<Event> events_;
};

}  // namespace muster
