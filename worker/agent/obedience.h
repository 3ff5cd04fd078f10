#pragma once

#include "worker/protocol/messages.h"

namespace muster {

// Skip: the attempt ended before the order to run it arrived, so there is nothing to sweep.
enum class Move { None, Start, Skip, Stop, Leave };

// What an agent does about orders, given the last that it obeyed and the attempt that it is at.
// Orders may be lost, repeated or late.
inline Move move_for(const Orders& orders, std::int64_t version_obeyed, int attempt) {
  if (orders.version <= version_obeyed) return Move::None;
  const bool is_new_attempt = orders.attempt.attempt > attempt;
  switch (orders.want) {
    case Want::Run: return is_new_attempt ? Move::Start : Move::None;
    case Want::Stop: return is_new_attempt ? Move::Skip : Move::Stop;
    case Want::Leave: return Move::Leave;
    default: return Move::None;
  }
}

}  // namespace muster
