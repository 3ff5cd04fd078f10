#include "worker/agent/lease.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "common/error.h"

namespace muster {

Lease::Lease() {
  void* memory =
      mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw system_error("share memory with the keeper");
  shared_ = new (memory) Shared;
}

void Lease::renew(Instant asked_at, Duration length) const {
  shared_->asked_at = asked_at.time_since_epoch().count();
  shared_->length = length.count();
}

Instant Lease::expiry() const {
  const Duration length(shared_->length);
  if (length == 0s) return Instant::max();
  return std::max(Instant(Duration(shared_->asked_at)), resumed_at_) + length;
}

}  // namespace muster
