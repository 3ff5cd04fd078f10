// A job's status is its newest launch's report, merged with what its backend observes. No I/O.
#pragma once

#include <optional>

#include "backends/backend.h"

namespace muster {

// The type of a condition that a job has while its host cannot be asked.
constexpr const char* kOutOfTouch = "OutOfTouch";

struct JobFacts {
  // Read after the observation, or a job that ended between the two would look lost.
  std::optional<LaunchReport> report = {};
  Observation observation = {};
  bool handed_over = true;  // the backend gave a handle
  bool cancel_requested = false;
  bool is_watched = false;  // so that what is observed has only just happened
};

struct Reconciled {
  JobStatus status;
  // It ended and no leader said so. Record this, for the backend will forget.
  bool record_outcome = false;
};

Reconciled reconcile(const JobFacts& facts, Timestamp time);

}  // namespace muster
