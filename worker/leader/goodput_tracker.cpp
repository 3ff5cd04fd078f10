#include "worker/leader/goodput_tracker.h"

#include <utility>

namespace muster {

GoodputTracker::GoodputTracker(const TimeAccount& account, bool is_restart)
    : trained_before_(account.training),
      lead_in_(is_restart ? TimeUse::Restarting : TimeUse::Starting) {}

void GoodputTracker::saw_step(TimeAccount& account, Timestamp time) {
  if (std::exchange(has_stepped_, true)) return;
  account.bring_up_to(time);
  account.rebook(account.training - trained_before_, TimeUse::Training, lead_in_);
}

void GoodputTracker::saw_stall(TimeAccount& account, Duration lasted, Timestamp time) {
  if (lasted > 0s && account.current == TimeUse::Training) {
    account.turn_to(TimeUse::Stalled, time);
    account.rebook(lasted, TimeUse::Training, TimeUse::Stalled);
  } else if (lasted == 0s && account.current == TimeUse::Stalled) {
    account.turn_to(TimeUse::Training, time);
  }
}

}  // namespace muster
