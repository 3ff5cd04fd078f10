#include "backends/slurm/renewal_clock.h"

#include <algorithm>

namespace muster {
namespace {

// Of the time that is left, what is kept for sweeping up and for the requeue.
constexpr Duration kTimeToRequeue = 15s;
constexpr Duration kShortestPause = 2s, kLongestPause = 60s;
// Slurm counts whole seconds.
constexpr Duration kRounding = 1s;

}  // namespace

RenewalClock::RenewalClock(const SlurmRenewal& settings, std::optional<Duration> asked_for,
                           bool is_ours, Instant start)
    : settings_(settings), start_(start), next_question_(start) {
  if (asked_for) end_ = {*asked_for, start + *asked_for};
  if (is_ours) own_end_ = end_;
}

std::optional<Renewal> RenewalClock::hear(const std::optional<SlurmTime>& answer, Instant time) {
  if (answer) {
    end_ = answer->limit ? std::optional(End{*answer->limit, time + answer->left}) : std::nullopt;
    if (own_end_ && (!end_ || own_end_->at < end_->at)) end_ = own_end_;
  }
  // A limit that is cut to the length of the warning is still seen with half of that left.
  const Duration longest = std::clamp(settings_.warning / 2, kShortestPause, kLongestPause);
  next_question_ = time + std::clamp<Duration>((time - start_) / 2, kShortestPause, longest);
  if (!end_) return std::nullopt;

  // Otherwise each launch would be stopped as it starts.
  const Duration warning = settings_.warning < end_->limit ? settings_.warning : end_->limit / 2;
  const Duration left = std::max<Duration>(end_->at - time, 0s);
  if (left > warning + kRounding) {
    next_question_ = std::min(next_question_, end_->at - warning);
    return std::nullopt;
  }
  next_question_ = Instant::max();
  return Renewal{.limit = end_->limit,
                 .grace = left - std::min(kTimeToRequeue, left / 4),
                 .signal = number_of(settings_.signal)};
}

}  // namespace muster
