#pragma once

// What a job's metrics are read from, and what is kept of them.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/doc/reflect.h"

namespace muster {

using Metrics = std::map<std::string, double>;

constexpr std::size_t kMostMetrics = 64;
// Beside those, from libraries such as TensorBoard.
constexpr std::size_t kMostLoggedMetrics = 32;
constexpr std::size_t kLongestMetricName = 100;
constexpr std::size_t kMostMilestones = 32;

enum class Goal { Min, Max };
enum class Take { Best, Last };
const Strings& names_of(Goal);
const Strings& names_of(Take);

struct Objective {
  std::string metric;
  Goal goal = Goal::Min;
  Take take = Take::Best;
  std::string pattern = {};

  [[nodiscard]] bool prefers(double a, double b) const { return goal == Goal::Min ? a < b : a > b; }
  static Type describe();
};

// One line of a job's history.
struct MetricReport {
  int format = 1;
  Timestamp time;
  int attempt = 1;
  std::optional<std::int64_t> step = {};
  Metrics metrics = {};
  Strings not_finite = {};

  static Type describe();
};

// How far training had come at a report, by the script's own count.
struct TrainingPoint {
  std::optional<double> epoch = {}, step = {};

  [[nodiscard]] bool is_known() const { return epoch || step; }
  static Type describe();
};

// Where a job stands on its objective.
struct Score {
  int reports = 0;
  std::optional<double> value = {};
  std::vector<double> at_milestones = {};
  bool diverged = false;
  std::string unreadable = {};
  std::optional<TrainingPoint> point = {};
  std::optional<int> may_repeat = {};

  // Of a report that `value` has taken in.
  void count_report(const std::vector<int>& milestones);
  static Type describe();
};

struct MetricsSpec {
  bool from_output = true;
  std::map<std::string, std::string> patterns = {};
  std::optional<Objective> objective = {};
  std::vector<int> milestones = {};
  std::optional<Score> score_so_far = {};

  static Type describe();
};

}  // namespace muster
