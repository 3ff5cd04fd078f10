// Each job's figures for Prometheus. No I/O.
#pragma once

#include <optional>

#include "jobspec/api/status.h"

namespace muster {

// A job's seconds a step, from when its leader's reports came.
class StepTimer {
 public:
  void saw(const JobStatus& status, Timestamp time);
  [[nodiscard]] std::optional<double> seconds() const { return seconds_; }

 private:
  int attempt_ = 0;
  std::optional<std::int64_t> step_;
  Timestamp since_;
  std::optional<double> seconds_;
};

struct MeasuredJob {
  std::string name_space, name;
  JobStatus status;
  std::optional<double> step_seconds = {};
};

// A job that has ended is shown for this long, so that an alert can fire.
constexpr Duration kShowEndedFor = 15min;

// In the text format. Of more than `most` jobs, those in trouble come first, then those that run.
std::string metrics_of_jobs(std::vector<MeasuredJob> jobs, std::size_t most, Timestamp time);

}  // namespace muster
