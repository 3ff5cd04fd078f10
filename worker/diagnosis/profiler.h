// Makes an attempt's profile from its ranks' times. No I/O.
#pragma once

#include "jobspec/api/job_profile.h"
#include "worker/diagnosis/attempt_snapshot.h"

namespace muster {

using PartSeconds = std::array<double, kStepParts.size()>;

struct TimedRank {
  int rank = 0;
  const StepTimes* times = nullptr;
  PartSeconds seconds = {};  // of a mean step

  [[nodiscard]] double of(StepPart part) const {
    return seconds.at(static_cast<std::size_t>(part));
  }
  [[nodiscard]] double step() const;
  [[nodiscard]] double share(StepPart part) const { return of(part) / step(); }
};

// "4.2 ms", "1.3 s"
std::string brief_time(double seconds);

std::optional<Bottleneck> find_bottleneck(const AttemptSnapshot& snapshot,
                                          const std::vector<TimedRank>& ranks);

class Profiler {
 public:
  // Nothing until a rank has timed some steps.
  std::optional<JobProfile> look(const AttemptSnapshot& snapshot, std::int64_t first_step,
                                 Timestamp time);

 private:
  // Since the first step, and for a mean rank.
  struct Totals {
    Timestamp time;
    std::int64_t step = 0;
    double steps = 0, trained_for = 0, cpu_seconds = 0;
    PartSeconds seconds = {};
    SystemUse system = {};
  };
  void note(const Totals& totals);
  [[nodiscard]] std::vector<ProfilePoint> history(const Totals& latest) const;

  std::vector<Totals> past_;
  Duration spacing_ = 900ms;
};

}  // namespace muster
