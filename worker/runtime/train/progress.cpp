#include "train/progress.h"

#include <algorithm>
#include <iomanip>
#include <sstream>
#include <utility>

namespace muster::runtime {
namespace {

// Kept in the position, so that an epoch's loss is the same whether or not it was interrupted.
constexpr const char* kLossSum = "epochLossSum";
constexpr const char* kSamples = "epochSamples";

}  // namespace

Progress::Progress(Position start) : position_(std::move(start)) {
  position_.epoch = std::max(position_.epoch, 1);
}

Metrics Progress::finish_step(std::size_t samples, double loss_sum, Seconds took) {
  const auto count = static_cast<double>(samples);
  ++position_.step;
  ++position_.batch;
  position_.values[kLossSum] += loss_sum;
  position_.values[kSamples] += count;
  timed_samples_ += count;
  timed_ += took;
  Metrics metrics = summarize_epoch();
  metrics["loss"] = loss_sum / count;
  return metrics;
}

Metrics Progress::summarize_epoch() const {
  Metrics metrics{{"loss", position_.values.at(kLossSum) / position_.values.at(kSamples)}};
  if (timed_.count() > 0) metrics["samplesPerSecond"] = timed_samples_ / timed_.count();
  return metrics;
}

void Progress::start_next_epoch() {
  *this = Progress({.step = position_.step, .epoch = position_.epoch + 1});
}

std::string epoch_line(const Position& position, int epochs, const Metrics& metrics) {
  std::ostringstream line;
  line << "epoch " << position.epoch << "/" << epochs << " step=" << position.step;
  for (const std::string name : {"loss", "accuracy", "testLoss", "samplesPerSecond"}) {
    if (!metrics.contains(name)) continue;
    const double value = metrics.at(name);
    const bool is_tiny = value > 0 && value < 0.001;
    line << " " << name << "=" << (is_tiny ? std::scientific : std::fixed)
         << std::setprecision(name == "samplesPerSecond" ? 0 : 4) << value;
  }
  return line.str();
}

}  // namespace muster::runtime
