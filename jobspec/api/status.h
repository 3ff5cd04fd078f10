#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/doc/reflect.h"
#include "jobspec/api/job_profile.h"
#include "jobspec/api/metrics.h"
#include "jobspec/api/time_account.h"

namespace muster {

MUSTER_ENUM(Phase, Pending, Starting, Running, Restarting, Suspended, Succeeded, Failed, Cancelled);
MUSTER_ENUM(RankPhase, Pending, Running, Succeeded, Failed, Stopped);
MUSTER_ENUM(Reason, LaunchFailed, RankFailed, RankKilled, OutOfMemory, RankLeft, RankStalled,
            CollectiveMismatch, WorldMismatch, ReplicasDiffer, BadDevice, Straggler, Leftovers,
            NodeLost, Unreachable, Preempted, TimeLimit, Unknown, DiskFull, Diverged, NoObjective,
            HardwareFault, Unobserved, UnreadableMetric, DataRepeated, NotFinite, NotLearning,
            SharedFile, MemoryGrowth);

bool is_final(Phase phase);
// Of `muster run`, for a job that ended so.
int exit_code_of(Phase phase);

struct Evidence {
  std::string title;
  std::vector<int> ranks;
  Strings lines;

  static Type describe();
};

struct Verdict {
  Reason reason = Reason::Unknown;
  std::vector<int> culprits = {};
  std::string location = {};
  std::string source = {};
  std::string message = {};
  std::string hint = {};
  std::vector<Evidence> evidence = {};
  std::optional<bool> over = {};

  static Type describe();
};

Verdict unreadable_metric(const std::string& name, const std::string& text);

// Of a disruption's verdict: a new launch would help only on other nodes.
bool is_about_a_bad_node(const Verdict& verdict);

// Of a launch. With the phase Pending, the job goes on in another.
struct Outcome {
  Phase phase = Phase::Failed;
  std::string message = {};
  std::optional<Verdict> verdict = {};
  std::string not_restarted = {};

  static Outcome failure(Verdict verdict);
  static Outcome disruption(Verdict verdict);
  static Type describe();
};

struct Breakpoint {
  std::string location;
  std::string attach;
  bool reads_input = false;

  static Type describe();
};

struct RankStatus {
  int rank = 0;
  std::string node;
  std::optional<int> pid;
  RankPhase phase = RankPhase::Pending;
  std::optional<std::int64_t> step;
  Strings gpus;
  std::optional<int> exit_code;
  std::string signal;
  std::optional<Breakpoint> breakpoint = {};

  static Type describe();
};

struct Condition {
  std::string type;
  std::string status;
  std::string reason;
  std::string message;
  Timestamp last_transition_time;
  std::optional<std::int64_t> observed_generation = {};

  static Type describe();
};

// Brings `conditions` into step with a phase that has just been entered.
void keep_conditions(std::vector<Condition>& conditions, Phase phase,
                     const std::optional<Verdict>& verdict, const std::string& message,
                     Timestamp time);

struct Master {
  std::string addr;
  int port = 0;

  static Type describe();
};

struct Attempt {
  int number = 1;
  int launch = 1;
  Timestamp start_time;
  std::optional<Timestamp> end_time = {};
  std::optional<Verdict> verdict = {};
  std::optional<std::int64_t> step = {};
  std::optional<bool> warm = {};
  std::string why_cold = {};
  std::optional<int> nodes = {}, world_size = {};
  std::optional<std::int64_t> resumed_step = {}, saved_step = {};
  std::optional<double> step_seconds = {};

  static Type describe();
};

// The operator's note of where it is, so that it can be killed at any moment.
struct LaunchState {
  int number = 1;
  bool pods_created = false;
  std::int64_t sequence = 0;
  bool earlier_settled = false;
  std::optional<int> rejections = {};
  std::optional<Timestamp> not_before = {};
  std::optional<int> pods = {};
  std::optional<Timestamp> avoid_until = {};
  std::optional<bool> tries_excluded = {}, has_no_other_nodes = {};
  std::optional<bool> notifier_created = {};

  static Type describe();
};

struct ExcludedNode {
  std::string node;
  Reason reason = Reason::Unknown;
  std::string message;
  Timestamp until;

  static Type describe();
};

// A node is listed once, with its latest exclusion.
void exclude(std::vector<ExcludedNode>& excluded, const ExcludedNode& node);

struct JobStatus {
  std::string id;
  std::string dir;
  std::string scheduler_id;
  Phase phase = Phase::Pending;
  std::string message;
  std::vector<Condition> conditions;
  std::optional<Timestamp> submit_time;
  std::optional<Timestamp> start_time;
  std::optional<Timestamp> completion_time;
  int restarts = 0;
  int disruptions = 0;
  std::optional<Master> master;
  std::optional<std::int64_t> step;
  Metrics metrics;
  std::vector<RankStatus> ranks;
  std::optional<Verdict> verdict;
  std::vector<Verdict> warnings;
  std::vector<Attempt> attempts;
  std::optional<std::int64_t> observed_generation;
  std::string ready;
  std::optional<LaunchState> launch;
  std::vector<Evidence> places;
  std::optional<TimeAccount> time_spent;
  std::string not_restarted;
  std::optional<int> uncounted_restarts;
  std::optional<Score> score;
  std::vector<MetricReport> history;
  std::string remote_dir;
  Strings not_finite;
  std::map<std::string, std::string> unreadable;
  std::vector<ExcludedNode> excluded_nodes;
  std::optional<JobProfile> profile;
  std::map<std::string, std::string> versions;

  // Also keeps the conditions, the times and, at the end, the ranks' phases in step.
  void enter(Phase next, std::string why, Timestamp time);
  void end(const Outcome& outcome, Timestamp time);
  // For a reader. A job that was run before there were accounts is left with none.
  void update_time_spent(Timestamp time);

  static Type describe();
};

struct Event {
  int format = 1;
  Timestamp time;
  std::string type;
  std::string reason;
  std::string message;

  static Event normal(std::string reason, std::string message, Timestamp time);
  static Event warning(const Verdict& verdict, Timestamp time);
  // The event for the phase that `status` has just entered.
  static Event of_phase(const JobStatus& status, Timestamp time);
  static Type describe();
};

}  // namespace muster
