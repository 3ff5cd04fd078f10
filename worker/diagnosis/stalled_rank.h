// What the rules on stalls share: how a rank that holds the job up is found and described.
#pragma once

#include "worker/diagnosis/scene.h"

namespace muster {

constexpr const char* kUnobservedHint =
    "muster cannot see these ranks' collectives, so it cannot tell who waits for whom. Compare "
    "their lines in `muster why`.";
constexpr const char* kHungKernelHint =
    "A kernel that it launched before that call is slow, or has hung. Look in `nvidia-smi` and "
    "`dmesg` on its node. With CUDA_LAUNCH_BLOCKING=1, muster names the kernel's own line.";

// Stopped, or in state D.
bool is_held(const RankView& view);

// "Rank 1 is idle in a DataLoader" and `rest`, with its line and a hint.
Verdict stalled(const Scene& scene, const std::vector<int>& culprits, const std::string& rest);

Duration longest(const Scene& scene, const std::vector<int>& ranks, Duration Spell::*kind);
Duration shortest(const Scene& scene, const std::vector<int>& ranks, Duration Spell::*kind);

template <class Test>
std::vector<int> ranks_that(const Scene& scene, const Test& test) {
  std::vector<int> ranks;
  for (const RankView& view : scene.ranks) {
    if (test(view)) ranks.push_back(view.rank);
  }
  return ranks;
}

}  // namespace muster
