#pragma once

#include <map>
#include <set>

#include "common/os/time.h"
#include "jobspec/api/metrics.h"

namespace muster {

// One time that the objective was given.
struct Mention {
  double value = 0;
  TrainingPoint point = {};
  bool has_own_point = false;  // or else `point` is from the lines before it
  std::string wording = {};    // the letters of its line
  int speakers = 1;            // how many ranks may each print it, with nothing to tell them apart
  Instant time = {};
};

// Keeps a score in which each report counts once, though several ranks print it, a summary quotes
// it, or a restart repeats it. Where it cannot be sure, the score says how far it may be too high.
class ReportCounter {
 public:
  using Values = std::multiset<double>;

  // `earlier` holds what the attempts before have counted, if it is known.
  explicit ReportCounter(MetricsSpec spec, Values earlier = {});

  void add(const Mention& mention);
  void add_not_finite();
  void add_unreadable(const std::string& text);
  // A line that only repeats another rank's.
  void add_copy() { ++shared_mentions_; }

  [[nodiscard]] const std::optional<Score>& score() const { return score_; }
  [[nodiscard]] const Values& values() const { return values_; }

 private:
  Score& open_score();
  [[nodiscard]] bool is_quoted(const Mention& mention) const;
  bool repeats_an_earlier_attempt(const Mention& mention);
  bool repeats_another_rank(const Mention& mention);

  MetricsSpec spec_;
  std::optional<Score> score_;
  Values values_, unrepeated_;
  std::map<double, std::string> wordings_;
  std::optional<Score> to_catch_up_with_;
  int doubtful_from_restarts_ = 0;
  std::optional<Mention> last_counted_;
  bool is_point_moving_ = false;
  int copies_of_last_ = 0;
  int shared_mentions_ = 0, shared_counted_ = 0;
};

}  // namespace muster
