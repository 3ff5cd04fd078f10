#include "worker/leader/goodput_tracker.h"

#include <algorithm>
#include <utility>

namespace muster {
namespace {

constexpr Duration kReportLag = 2s;

}  // namespace

GoodputTracker::GoodputTracker(const TimeAccount& account, bool is_restart)
    : trained_before_(account.training),
      stalled_before_(account.stalled),
      lead_in_(is_restart ? TimeUse::Restarting : TimeUse::Starting) {}

void GoodputTracker::end_lead_in(TimeAccount& account, Duration ago, Timestamp time) {
  if (std::exchange(has_stepped_, true)) return;
  account.bring_up_to(time);
  account.rebook(account.training - trained_before_ - ago, TimeUse::Training, lead_in_);
}

void GoodputTracker::saw_step(TimeAccount& account, Duration ago, Timestamp time) {
  if (!account.useful_share) account.useful_share = 0;
  end_lead_in(account, ago, time);
}

void GoodputTracker::never_stepped(TimeAccount& account, Timestamp time) {
  end_lead_in(account, 0s, time);
}

void GoodputTracker::saw_pauses(TimeAccount& account, const StepTimes& times, Timestamp time) {
  const bool is_first = !std::exchange(has_seen_pauses_, true);
  const auto book = [&](double seconds, Duration& booked, TimeUse use) {
    const Duration more = from_seconds(seconds) - booked;
    if (more <= 0s) return;
    booked += more;
    account.bring_up_to(time);
    const Duration of_stall = std::min(more, account.stalled - stalled_before_);
    account.rebook(of_stall, TimeUse::Stalled, use);
    const bool was_in_lead_in = is_first && use == TimeUse::Compiling;
    account.rebook(more - of_stall, was_in_lead_in ? lead_in_ : TimeUse::Training, use);
  };
  const Duration stalled = account.stalled;
  book(times.evaluating, evaluating_, TimeUse::Evaluating);
  book(times.compiling, compiling_, TimeUse::Compiling);
  book(times.checkpointing, checkpointing_, TimeUse::Checkpointing);
  // What is left of a stall that was a pause is the time that it took to hear of its end.
  if (account.stalled < stalled && account.stalled - stalled_before_ < kReportLag)
    account.rebook(account.stalled - stalled_before_, TimeUse::Stalled, TimeUse::Training);
  if (account.stalled < stalled) {
    stalled_before_ = account.stalled;
    if (account.current == TimeUse::Stalled) account.turn_to(TimeUse::Training, time);
  }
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
