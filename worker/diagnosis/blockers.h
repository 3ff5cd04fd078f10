// Waits other than collectives: on a store, a lock, a queue or a child.
#pragma once

#include "worker/diagnosis/attempt_snapshot.h"

namespace muster {

// Null if it is in none, or if a DataLoader or a debugger says more.
const Blocker* blocker_of(const RankView& view);
// Whether it waits for what another rank may hold, or has yet to write.
bool may_wait_for_peer(const RankView& view);
// The other rank that holds the file lock which this one waits for.
std::optional<int> lock_holder(const AttemptSnapshot& snapshot, const RankView& view);

// "the key \"score/2\" of a store"
std::string describe(const Blocker& blocker);
std::string hint_for(const Blocker& blocker);

}  // namespace muster
