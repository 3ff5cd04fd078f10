#pragma once

#include <set>

#include "controller/sweeps/placement.h"
#include "controller/sweeps/sweep_directory.h"
#include "controller/sweeps/sweep_runner.h"

namespace muster {

// Runs a sweep on the job directories of its home.
class SweepDriver : private TrialHost {
 public:
  SweepDriver(Controller& controller, JobDirectory directory, const JobRecord& record);

  // Until the sweep ends, or SIGTERM comes or `lifeline` closes. Then its trials are stopped, to be
  // run again when it is resumed.
  void drive(Fd lifeline);
  // For a sweep that has no driver: takes in what has ended, and stops what must. It starts
  // nothing.
  void tend(const std::string& suspension);
  void fail(Verdict verdict);

  [[nodiscard]] const SweepStatus& status() const { return status_; }

 private:
  [[nodiscard]] const Capabilities& backend() const {
    return sweep_.spec.job.backend.capabilities();
  }
  void adopt_unrecorded_trials();
  TrialPlan step(SweepSnapshot snapshot);
  std::optional<TrialObservation> observe(const Trial& trial) override;
  void record(const TrialPlan& plan) override;
  void stop(const Trial& trial, bool force) override;
  std::optional<Verdict> start(Trial& trial) override;
  void prune(Trial& trial);
  [[nodiscard]] std::string checkpoint_dir_of(const Trial& trial) const;
  [[nodiscard]] std::string checkpoint_dir_for_retry(const Trial& trial) const;
  [[nodiscard]] bool is_told_to_stop() const;
  void store();

  Controller& controller_;
  JobDirectory directory_;
  Sweep sweep_;
  SweepStatus status_;
  SweepRunner runner_;
  std::optional<Placement> placement_;  // while it drives
  bool is_in_a_hurry_ = false, has_unstored_ = false;
  Fd lifeline_;
  Instant store_at_, start_at_;
  std::set<std::string> started_here_;
  std::set<std::pair<std::string, bool>> stopped_;
  std::map<std::string, Instant> unreadable_since_;
};

// The process of `muster drive`, on the sweep in `directory`. With `holds_lock`, whoever started it
// has made sure that it is the only one. Returns how the sweep stands at its end.
SweepStatus run_driver(const JobDirectory& directory, const JobRecord& record, bool holds_lock,
                       Fd lifeline);

}  // namespace muster
