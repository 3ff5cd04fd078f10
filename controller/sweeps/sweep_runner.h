#pragma once

#include <set>

#include "controller/sweeps/placement.h"
#include "controller/sweeps/sweep_directory.h"
#include "controller/sweeps/trial_scheduler.h"

namespace muster {

// Carries out steer() on job directories. It can be killed at any moment: a trial's job has an id
// that follows from its number, so the next driver finds what this one had started.
class SweepRunner {
 public:
  SweepRunner(Controller& controller, JobDirectory directory, const JobRecord& record);

  // Until the sweep ends, or SIGTERM comes or `lifeline` closes. Then its trials are stopped, to be
  // run again when it is resumed.
  void drive(Fd lifeline);
  // For a sweep that has no driver: takes in what has ended, and stops what must. It starts
  // nothing.
  void tend(const std::string& suspension);
  void fail(Verdict verdict);

  [[nodiscard]] const SweepStatus& status() const { return status_; }

 private:
  void adopt_unrecorded_trials();
  // Returns whether anything was started.
  bool turn(SweepSnapshot snapshot, Placement* placement);
  std::optional<TrialNews> news_of(const Trial& trial);
  void start(Trial& trial, Placement& placement);
  void stop(const Trial& trial, bool force);
  void prune(Trial& trial);
  [[nodiscard]] std::string checkpoint_dir_of(const Trial& trial) const;
  [[nodiscard]] std::string checkpoint_dir_for_retry(const Trial& trial) const;
  [[nodiscard]] bool is_told_to_stop() const;
  void store();

  Controller& controller_;
  JobDirectory directory_;
  Sweep sweep_;
  SweepStatus status_;
  bool is_driving_ = false, is_in_a_hurry_ = false, has_unstored_ = false;
  Fd lifeline_;
  Instant store_at_, start_at_;
  std::set<std::string> started_here_;
  std::set<std::pair<std::string, bool>> stopped_;
  std::map<std::string, TrialNews> refusals_;
  std::map<std::string, Instant> unreadable_since_;
};

}  // namespace muster
