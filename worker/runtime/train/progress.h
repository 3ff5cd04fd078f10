#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "reporter.h"

namespace muster::runtime {

// Turns finished steps into reports. Samples and losses are those of all ranks together.
class Progress {
 public:
  using Time = std::chrono::steady_clock::time_point;

  void start_epoch(Time now);

  // Gives a report on this step when one is due: for the first, then five times a second at most.
  std::optional<Report> finish_step(std::size_t samples, double loss_sum, Time now);

  // The mean loss and the speed of this epoch's steps.
  [[nodiscard]] Report summarize_epoch(double accuracy) const;

  [[nodiscard]] std::int64_t steps_done() const { return steps_done_; }

 private:
  [[nodiscard]] double samples_per_second() const;

  std::int64_t steps_done_ = 0;
  double epoch_samples_ = 0;
  double epoch_loss_sum_ = 0;
  Time epoch_start_;
  Time last_step_end_;
  Time next_report_ = Time::min();
};

// `summary` comes from summarize_epoch.
std::string epoch_line(int epoch, int epochs, const Report& summary);

}  // namespace muster::runtime
