#pragma once

#include "worker/diagnosis/rank_failure.h"
#include "worker/diagnosis/scene.h"

namespace muster {

// The verdict on an attempt in which a command has failed. `processes` are as for judge_failure.
// `stall` is what held the job up until then, if anything did.
Verdict post_mortem(const Scene& scene, const std::vector<EndedProcess>& processes,
                    const std::optional<Verdict>& stall);

// The same for a rank that has failed, though a launcher, a wrapper or a thread has hidden that.
Verdict post_mortem(const Scene& scene, int rank);

}  // namespace muster
