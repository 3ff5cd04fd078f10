#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <string>

#include "muster/position.h"

namespace muster::runtime {

using Metrics = std::map<std::string, double>;

// Counts steps and epochs, and turns them into metrics. Samples and losses are those of all ranks.
class Progress {
 public:
  using Seconds = std::chrono::duration<double>;

  // From where a checkpoint left off. Epochs count from 1.
  explicit Progress(Position start = {});

  // Returns that step's metrics.
  Metrics finish_step(std::size_t samples, double loss_sum, Seconds took);
  // The mean loss of this epoch's steps, and the speed of those that this process took.
  [[nodiscard]] Metrics summarize_epoch() const;
  void start_next_epoch();

  [[nodiscard]] const Position& position() const { return position_; }

 private:
  Position position_;
  double timed_samples_ = 0;
  Seconds timed_{};
};

std::string epoch_line(const Position& position, int epochs, const Metrics& metrics);

}  // namespace muster::runtime
