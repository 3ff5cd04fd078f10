#include "common/http/admission.h"

#include <utility>

namespace muster {

void Admission::Slot::await_peer() {
  keep();
  if (admission_ == nullptr) return;
  awaited_at_ = admission_->awaited_.insert(admission_->awaited_.end(), this);
}

void Admission::Slot::keep() {
  if (admission_ == nullptr) return;
  if (awaited_at_) admission_->awaited_.erase(*awaited_at_);
  if (holding_at_) admission_->holding_.erase(*holding_at_);
  awaited_at_.reset();
  holding_at_.reset();
  admission_->held_ -= std::exchange(held_, 0);
}

void Admission::Slot::hold(std::size_t bytes) {
  if (!awaited_at_) return;
  Admission& all = *admission_;
  if (!holding_at_) holding_at_ = all.holding_.insert(all.holding_.end(), this);
  held_ += bytes;
  all.held_ += bytes;
  while (all.held_ > all.most_bytes_) turn_out(*all.holding_.front());
}

void Admission::Slot::leave() {
  keep();
  if (admission_ != nullptr) --std::exchange(admission_, nullptr)->slots_;
}

bool Admission::make_room() {
  while (slots_ >= most_slots_) {
    if (!turn_out_one()) return false;
  }
  return true;
}

bool Admission::turn_out_one() {
  if (awaited_.empty()) return false;
  turn_out(*awaited_.front());
  return true;
}

void Admission::turn_out(Slot& slot) {
  slot.leave();
  slot.turned_out();
}

}  // namespace muster
