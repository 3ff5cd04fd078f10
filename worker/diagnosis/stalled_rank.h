// What the rules on stalls share: how a rank that holds the job up is found and described.
#pragma once

#include "worker/diagnosis/attempt_snapshot.h"

namespace muster {

constexpr const char* kUnobservedHint =
    "Compare the ranks' lines in `muster why`. muster cannot see their collectives, so it cannot "
    "tell who waits for whom.";
constexpr const char* kHungKernelHint =
    "Look in `nvidia-smi` and `dmesg` on its node. A kernel that it launched before that call is "
    "slow, or has hung. With CUDA_LAUNCH_BLOCKING=1, muster names the kernel's own line.";

// Stopped, or in state D.
bool is_held(const RankView& view);

// "Rank 1 is idle in a DataLoader" and `rest`, with its line and a hint.
Verdict stalled(const AttemptSnapshot& snapshot, const std::vector<int>& culprits,
                const std::string& rest);

Duration longest(const AttemptSnapshot& snapshot, const std::vector<int>& ranks,
                 Duration StallTimers::*kind);
Duration shortest(const AttemptSnapshot& snapshot, const std::vector<int>& ranks,
                  Duration StallTimers::*kind);

template <class Test>
std::vector<int> ranks_that(const AttemptSnapshot& snapshot, const Test& test) {
  std::vector<int> ranks;
  for (const RankView& view : snapshot.ranks) {
    if (test(view)) ranks.push_back(view.rank);
  }
  return ranks;
}

}  // namespace muster
