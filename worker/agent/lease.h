#pragma once

#include <atomic>

#include "common/os/time.h"

namespace muster {

// Until when a node's ranks may run, unless the leader is heard again. The agent and its watchdog
// share it and each enforces it, so that ranks never train on alone under a frozen agent.
class Lease {
 public:
  // Make it before the watchdog forks. Copies share its state, which lasts as long as the process.
  Lease();

  // `asked_at` is when the request was sent that the leader has answered. The leader heard it no
  // earlier, so the node always gives up first.
  void renew(Instant asked_at, Duration length) const;
  // The process was suspended, so the leader's silence proves nothing.
  void resume(Instant time) { resumed_at_ = time; }
  // Call it at least once in each tick. A pause of this process since the last call, which it
  // returns, does not count as the leader's silence.
  Duration skip_pause(Instant time);
  [[nodiscard]] Duration length() const { return Duration(shared_->length); }
  [[nodiscard]] Duration tick() const;
  // Never, before the first renewal.
  [[nodiscard]] Instant expiry() const;

 private:
  struct Shared {
    std::atomic<Duration::rep> asked_at = 0, length = 0;
  };
  Shared* shared_;
  Instant resumed_at_;
  Instant looked_at_ = now();
};

}  // namespace muster
