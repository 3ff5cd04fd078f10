#pragma once

#include "jobspec/api/status.h"
#include "worker/protocol/step_times.h"

namespace muster {

// Refines a running attempt's account of time. All of it passes for training at first, since not
// every script makes steps that can be seen, and is rebooked as it turns out otherwise.
class GoodputTracker {
 public:
  GoodputTracker() = default;
  GoodputTracker(const TimeAccount& account, bool is_restart);

  // The first was `ago`.
  void saw_step(TimeAccount& account, Duration ago, Timestamp time);
  // Of any rank. Ranks pause together, so the longest of each kind counts.
  void saw_pauses(TimeAccount& account, const StepTimes& times, Timestamp time);
  // How long the job has stood still, once that counts as a stall; otherwise zero.
  static void saw_stall(TimeAccount& account, Duration lasted, Timestamp time);
  // It has failed, and made no step though it would have been seen to.
  void never_stepped(TimeAccount& account, Timestamp time);

 private:
  void end_lead_in(TimeAccount& account, Duration ago, Timestamp time);

  Duration trained_before_ = 0s;
  Duration stalled_before_ = 0s;  // the last pause, which a stall since may turn out to be
  Duration evaluating_ = 0s, compiling_ = 0s, checkpointing_ = 0s;
  TimeUse lead_in_ = TimeUse::Starting;
  bool has_stepped_ = false, has_seen_pauses_ = false;
};

}  // namespace muster
