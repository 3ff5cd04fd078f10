#include "worker/diagnosis/usual_pauses.h"

#include "worker/diagnosis/stalled_rank.h"

namespace muster {

void UsualPauses::learn_from_ended(const AttemptSnapshot& snapshot) {
  std::erase_if(present_, [&](const auto& entry) {
    const auto& [kind, pause] = entry;
    if (longest(snapshot, pause.ranks, &StallTimers::still) >= pause.lasted) return false;
    longest_[kind] = std::max(longest_[kind], pause.lasted);
    return true;
  });
}

Duration UsualPauses::see(const Stall& stall) {
  if (stall.paused.empty()) return 0s;
  const std::string kind = ranges(stall.verdict.culprits) + " " + stall.paused_in;
  present_[kind] = {stall.paused, stall.lasted};
  const auto known = longest_.find(kind);
  return known == longest_.end() ? Duration(0s) : known->second;
}

}  // namespace muster
