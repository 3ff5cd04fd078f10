#pragma once

#include "worker/protocol/messages.h"

namespace muster {

// Skip: the attempt ended before the order to run it arrived, so there is nothing to sweep.
enum class AgentAction { None, Start, Skip, Stop, Leave };

// What an agent does about a desired state, given the last that it applied and the attempt that it
// is at. Desired states may be lost, repeated or late.
inline AgentAction action_for(const DesiredState& desired, std::int64_t version_applied,
                              int attempt) {
  if (desired.version <= version_applied) return AgentAction::None;
  const bool is_new_attempt = desired.attempt.attempt > attempt;
  switch (desired.want) {
    case Want::Run: return is_new_attempt ? AgentAction::Start : AgentAction::None;
    case Want::Stop: return is_new_attempt ? AgentAction::Skip : AgentAction::Stop;
    case Want::Leave: return AgentAction::Leave;
    default: return AgentAction::None;
  }
}

}  // namespace muster
