#pragma once

// Finding metrics in what a script prints.

#include <memory>
#include <optional>
#include <string_view>

#include "jobspec/metrics.h"

namespace muster {

// A POSIX extended regular expression, with \d, whose first group is a number.
class MetricPattern {
 public:
  // Throws Fault::Usage.
  explicit MetricPattern(const std::string& expression);

  // It may be NaN or infinite.
  [[nodiscard]] std::optional<double> find_in(const std::string& line) const;

 private:
  struct Compiled;
  std::shared_ptr<Compiled> compiled_;
};

// What stays on the screen of a finished line, less a progress bar.
std::string without_progress_bar(std::string_view line);

// Each name=value that is not an argument, as in Linear(in_features=8) or --lr=0.1. A value may be
// NaN or infinite.
Metrics assignments_in(std::string_view line);

}  // namespace muster
