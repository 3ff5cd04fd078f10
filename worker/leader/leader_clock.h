#pragma once

#include "common/os/pauses.h"
#include "worker/leader/supervisor.h"

namespace muster {

// The time by which a leader judges. It stands still while the leader does, so that no deadline
// passes in a job that is frozen as a whole. Read it at least once in each tick.
class LeaderClock {
 public:
  explicit LeaderClock(Duration node_timeout) : tick_(tick_for(node_timeout)) {}

  Moment read(Moment real = {now(), wall_clock()}) {
    const Moment last = std::exchange(last_, real);
    skipped_ += pause_in(real.steady - last.steady, tick_);
    // The steady clock does not see a laptop's sleep.
    if (const Duration gap = real.wall - last.wall; gap > kShortestAbsence) away_ += gap;
    return {real.steady - skipped_, real.wall};
  }

  [[nodiscard]] Duration tick() const { return tick_; }
  // How long the leader has been away since the last call.
  Duration take_absence() { return std::exchange(away_, 0s); }
  // The time since the last reading went on work, however long it was.
  void was_busy() { last_ = {now(), wall_clock()}; }

 private:
  static constexpr Duration kShortestAbsence = 1500ms;

  Duration tick_;
  Moment last_{now(), wall_clock()};
  Duration skipped_ = 0s, away_ = 0s;
};

}  // namespace muster
