#pragma once

// A sweep's decisions, the same on every backend, with no I/O and no clock of their own.

#include "jobspec/api/sweep.h"

namespace muster {

struct TrialObservation {
  std::optional<JobStatus> job = {};  // nothing: there is no such job
  // It has ended neither by its own doing nor at anybody's wish.
  bool was_interrupted = false;
  // The kinds of checkpoints that it has ended with. Nothing if they cannot be seen.
  std::optional<Strings> saved = {};
};

struct SweepSnapshot {
  const SweepSpec& spec;
  // By number. A trial that could not be asked after has no entry.
  std::map<int, TrialObservation> observed = {};
  int room = 0;  // for trials at once
  bool cancelled = false;
  // Its driver is going away, and the trials are to run again under the next.
  bool pausing = false;
  // Why nothing drives it, if so.
  std::string suspension = {};
  // How long before `timeLimit` the trials must be told to stop.
  Duration time_to_stop = 0s;
};

// Trials by number. Each is named again until its job shows that it has been done.
struct TrialPlan {
  std::vector<int> start, stop;
  std::vector<int> prune;  // their checkpoint folders; named whenever a trial has ended
  std::vector<Event> events;
  bool has_changed = false;
  // It holds a decision that could not be made again from the jobs alone.
  bool must_be_kept = false;
  std::optional<Timestamp> look_again;
};

// Brings `status` up to date, and says what is to be done once it has been stored.
TrialPlan schedule_trials(const SweepSnapshot& snapshot, SweepStatus& status, Timestamp time);

}  // namespace muster
