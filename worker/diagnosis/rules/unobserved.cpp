// Ranks that muster cannot look into, or whose collectives it cannot follow.
#include <functional>

#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/stalled_rank.h"
#include "worker/diagnosis/wording.h"

namespace muster {

std::optional<Verdict> unobserved_ranks(const AttemptSnapshot& snapshot) {
  if (const auto ranks = ranks_that(snapshot, std::mem_fn(&RankView::is_unobserved));
      !ranks.empty()) {
    return Verdict{
        .reason = Reason::Unobserved,
        .message =
            sentence(formatted("muster cannot see all the collectives of {}: {}", naming(ranks),
                               printable(snapshot.ranks[ranks.front()].probe->unobserved))),
        .hint =
            "The job runs on, but a hang may get no culprit and may not be ended. Leave the "
            "flight recorder on, and use gloo or NCCL on a PyTorch that this muster knows."};
  }
  const auto unprobed = ranks_that(snapshot, [](const RankView& view) {
    return view.command != nullptr && view.command->unprobed_pytorch;
  });
  if (unprobed.empty() || snapshot.spec.probe == false) return std::nullopt;
  return Verdict{
      .reason = Reason::Unobserved,
      .message =
          formatted("muster cannot see into {}: PyTorch runs there in a Python that has no probe.",
                    naming(unprobed)),
      .hint =
          "The job runs on, but a hang gets no culprit. Start Python without -I, -E or -S, and "
          "add to PYTHONPATH rather than replace it. `probe: false` says that you mean it."};
}

}  // namespace muster
