#pragma once

// Finding metrics in what a script prints.

#include <memory>
#include <optional>
#include <string_view>

#include "jobspec/api/metrics.h"
#include "jobspec/plan/printed_number.h"

namespace muster {

// A regular expression, in RE2's syntax, whose first group is a number.
class MetricPattern {
 public:
  // Throws ErrorKind::Usage.
  explicit MetricPattern(const std::string& expression);

  // The whole number, also where it is padded, or is of a form that the group did not foresee.
  [[nodiscard]] std::optional<Reading> find_in(std::string_view line) const;

 private:
  struct Compiled;
  std::shared_ptr<Compiled> compiled_;
};

// What stays on the screen of a finished line, less a progress bar.
std::string without_progress_bar(std::string_view line);

// Each name=value that is not an argument, as in Linear(in_features=8) or --lr=0.1.
std::map<std::string, Reading> assignments_in(std::string_view line);

// From "Epoch 3/10", "step=120" and the like.
TrainingPoint point_in(std::string_view line);

// From "[rank1]", torchrun's "[default1]" or "rank=1".
std::optional<int> rank_in(std::string_view line);

}  // namespace muster
