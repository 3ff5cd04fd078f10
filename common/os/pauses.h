// A process may be frozen with no signal to tell of it, as by `docker pause` or in a paused VM. The
// only sign is that much time has passed between two of its looks at the clock.
#pragma once

#include <algorithm>
#include <utility>

#include "common/os/time.h"

namespace muster {

// How often to look at the clock, so that a pause too short to notice cannot use up `timeout`.
inline Duration tick_for(Duration timeout) { return std::min<Duration>(timeout / 8, 500ms); }

// How much of the `gap` between two looks was a pause, if one was due each `tick`.
inline Duration pause_in(Duration gap, Duration tick) { return gap > 2 * tick ? gap - tick : 0s; }

// The time-out of a loop. A turn counts for `longest_turn` at most, so no pause uses it up.
class Countdown {
 public:
  Countdown(Duration length, Duration longest_turn) : left_(length), longest_turn_(longest_turn) {}

  // Call it once in each turn.
  bool is_over(Instant time = now()) {
    left_ -= std::min(time - std::exchange(looked_at_, time), longest_turn_);
    return left_ <= 0s;
  }

 private:
  Duration left_, longest_turn_;
  Instant looked_at_ = now();
};

}  // namespace muster
