#pragma once

// A search over a job's `params`: the document, and what is known of its trials.

#include "jobspec/api/job.h"

namespace muster {

constexpr int kMostTrials = Capabilities{}.most_trials;
// On each trial's job: the sweep's id, and the trial's number.
constexpr const char* kSweepLabel = "muster.dev/sweep";
constexpr const char* kTrialLabel = "muster.dev/trial";

using Params = std::map<std::string, Value>;

MUSTER_ENUM(SweepKind, Sweep);
enum class SearchMethod { Random, Grid };
MUSTER_ENUM(TrialPhase, Pending, Running, Succeeded, Stopped, Failed, Cancelled);
// Why the sweep has asked a trial to stop.
MUSTER_ENUM(StopCause, Outranked, MaxReports, Diverged, TimeLimit, SweepEnded, Paused);
const Strings& names_of(SearchMethod);

struct Dimension {
  std::vector<Value> choice = {};
  std::vector<double> uniform = {};
  std::vector<double> log_uniform = {};
  std::vector<int> whole = {};
  std::optional<bool> log = {};

  static Type describe();
};

struct Search {
  SearchMethod method = SearchMethod::Random;
  std::optional<int> trials = {};
  std::optional<int> parallel = {};
  int seed = 0;

  static Type describe();
};

struct Asha {
  int min_reports = 1;
  int max_reports = 1;
  int reduction_factor = 3;

  // The numbers of reports at which trials are compared.
  [[nodiscard]] std::vector<int> rungs() const;
  static Type describe();
};

struct EarlyStopping {
  Asha asha;

  static Type describe();
};

struct SweepAllocation {
  bool per_trial = false;
  std::optional<int> nodes = {};

  static Type describe();
};

struct SweepSpec {
  std::optional<Objective> objective;
  std::optional<Duration> time_limit;
  Search search;
  std::map<std::string, Dimension> space;
  std::optional<EarlyStopping> early_stopping;
  std::optional<int> keep_best;
  std::optional<SweepAllocation> allocation;
  JobSpec job;

  // Whether its trials are steps of one allocation.
  [[nodiscard]] bool shares_an_allocation() const;
  static Type describe();
};

struct Trial {
  int number = 1;
  std::string id;
  Params params = {};
  TrialPhase phase = TrialPhase::Pending;
  std::optional<double> objective = {};
  int reports = 0;
  std::vector<double> at_rungs = {};
  std::string message = {};
  std::optional<Verdict> verdict = {};
  std::optional<StopCause> stop = {};
  int tries = 1;
  int disruptions = 0;
  std::optional<Timestamp> start_time = {};
  std::optional<Timestamp> completion_time = {};
  std::string checkpoint_dir = {};
  std::optional<bool> checkpoints_deleted = {};
  std::optional<Strings> saved = {};
  std::optional<Score> score_so_far = {};

  [[nodiscard]] bool has_ended() const { return phase > TrialPhase::Running; }
  // Whether it has a place on the leaderboard.
  [[nodiscard]] bool is_ranked() const { return objective && phase != TrialPhase::Failed; }
  static Type describe();
};

struct SweepStatus {
  std::string id;
  std::string dir;
  std::string scheduler_id;
  Phase phase = Phase::Pending;
  std::string message;
  std::vector<Condition> conditions;
  std::optional<Timestamp> submit_time;
  std::optional<Timestamp> start_time;
  std::optional<Timestamp> completion_time;
  std::string ended;
  std::optional<Trial> best;
  std::optional<Verdict> verdict;
  std::vector<Trial> trials;

  // Also keeps the conditions and the times in step.
  void enter(Phase next, std::string why, Timestamp time);
  static Type describe();
};

struct Sweep {
  ApiVersion api_version = ApiVersion::V1;
  SweepKind kind = SweepKind::Sweep;
  Metadata metadata;
  SweepSpec spec;
  std::optional<SweepStatus> status;

  static Type describe();
};

// The ranked trials, best first, and then the others. Equals keep their order.
std::vector<const Trial*> leaderboard(const SweepSpec& spec, const SweepStatus& status);

}  // namespace muster
