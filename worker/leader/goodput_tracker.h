#pragma once

#include "jobspec/api/status.h"

namespace muster {

// Refines a running attempt's account of time. All of it passes for training at first, since not
// every script makes steps that can be seen, and is rebooked as it turns out otherwise.
class GoodputTracker {
 public:
  GoodputTracker() = default;
  GoodputTracker(const TimeAccount& account, bool is_restart);

  void saw_step(TimeAccount& account, Timestamp time);
  // How long the job has stood still, once that counts as a stall; otherwise zero.
  static void saw_stall(TimeAccount& account, Duration lasted, Timestamp time);
  // It has failed, and made no step though it would have been seen to.
  void never_stepped(TimeAccount& account, Timestamp time) { saw_step(account, time); }

 private:
  Duration trained_before_ = 0s;
  TimeUse lead_in_ = TimeUse::Starting;
  bool has_stepped_ = false;
};

}  // namespace muster
