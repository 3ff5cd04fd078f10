#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "train/options.h"

namespace muster::runtime {

// For the step that follows `done` of the run's `total`. No step has a rate of 0.
inline double learning_rate_at(const Options& options, std::int64_t done, std::int64_t total) {
  const std::int64_t warmup = options.warmup_steps;
  const auto fraction = [](std::int64_t part, std::int64_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  if (done < warmup) return options.learning_rate * fraction(done + 1, warmup);
  if (options.schedule == ScheduleKind::Constant) return options.learning_rate;
  const double angle = std::numbers::pi * fraction(done - warmup, total - warmup);
  return options.learning_rate * (1 + std::cos(angle)) / 2;
}

}  // namespace muster::runtime
