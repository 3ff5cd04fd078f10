#pragma once

#include "worker/diagnosis/attempt_snapshot.h"
#include "worker/diagnosis/rank_failure.h"

namespace muster {

// The verdict on an attempt in which a command has failed. `processes` are as for judge_failure.
// `stall` is what held the job up until then, if anything did.
Verdict post_mortem(const AttemptSnapshot& snapshot, const std::vector<EndedProcess>& processes,
                    const std::optional<Verdict>& stall);

// The same for a rank that has failed, though a launcher, a wrapper or a thread has hidden that.
Verdict post_mortem(const AttemptSnapshot& snapshot, int rank);

}  // namespace muster
