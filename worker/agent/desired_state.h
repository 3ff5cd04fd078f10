#pragma once

#include "worker/protocol/messages.h"

namespace muster {

// Skip: the attempt ended before the order to run it arrived, so there is nothing to sweep.
enum class Move { None, Start, Skip, Stop, Leave };

// What an agent does about a desired state, given the last that it obeyed and the attempt that it
// is at. Desired states may be lost, repeated or late.
inline Move move_for(const DesiredState& desired, std::int64_t version_obeyed, int attempt) {
  if (desired.version <= version_obeyed) return Move::None;
  const bool is_new_attempt = desired.attempt.attempt > attempt;
  switch (desired.want) {
    case Want::Run: return is_new_attempt ? Move::Start : Move::None;
    case Want::Stop: return is_new_attempt ? Move::Skip : Move::Stop;
    case Want::Leave: return Move::Leave;
    default: return Move::None;
  }
}

}  // namespace muster
