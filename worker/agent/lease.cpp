#include "worker/agent/lease.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "common/error.h"
#include "common/os/pauses.h"

namespace muster {
namespace {

constexpr Duration kShortestNodeTimeout = 1s;

}  // namespace

Lease::Lease() {
  void* memory =
      mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw system_error("share memory with the watchdog");
  shared_ = new (memory) Shared;
}

void Lease::renew(Instant asked_at, Duration length) const {
  shared_->asked_at = asked_at.time_since_epoch().count();
  shared_->length = length.count();
}

Duration Lease::skip_pause(Instant time) {
  const Duration pause = pause_in(time - std::exchange(looked_at_, time), tick());
  if (pause == 0s) return pause;
  const Instant start = std::max(Instant(Duration(shared_->asked_at)), resumed_at_);
  resumed_at_ = shared_->length == 0 ? time : std::min(time, start + pause);
  return pause;
}

Duration Lease::tick() const { return tick_for(std::max(length(), kShortestNodeTimeout)); }

Instant Lease::expiry() const {
  if (length() == 0s) return Instant::max();
  return std::max(Instant(Duration(shared_->asked_at)), resumed_at_) + length();
}

}  // namespace muster
