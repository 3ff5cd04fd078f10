#pragma once

#include "controller/sweeps/trial_scheduler.h"

namespace muster {

// Where a sweep's status is kept and its trials run: in a home, or on a cluster.
class TrialHost {
 public:
  virtual ~TrialHost() = default;

  // Nothing if it cannot be asked after just now.
  virtual std::optional<TrialObservation> observe(const Trial& trial) = 0;
  // Stores the status. If it throws, no trial is started or stopped.
  virtual void record(const TrialPlan& plan) = 0;
  // These two are called again until the trial's job shows that it has been done.
  virtual void stop(const Trial& trial, bool force) = 0;
  // Returns the refusal, if its job can never be made.
  virtual std::optional<Verdict> start(Trial& trial) = 0;
};

// Carries out schedule_trials() for one sweep. Whoever runs it can be killed at any moment: the
// status is stored before anything is done, and a trial's job has an id that follows from its
// number.
class SweepRunner {
 public:
  TrialPlan step(TrialHost& host, SweepSnapshot snapshot, SweepStatus& status, bool force);

 private:
  std::map<std::string, Verdict> refusals_;  // by a trial's id, until the status has them
};

// On a trial whose job could not be made, or read.
Verdict refusal_of_trial(const std::exception& error);
TrialObservation failed_trial(Verdict verdict);

}  // namespace muster
