// Optimizers that step on every rank, and change no weight on any.
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {

std::optional<Verdict> not_learning(const AttemptSnapshot& snapshot) {
  std::optional<IdleOptimizer> idle;
  std::vector<int> ranks;
  for (const RankView& view : snapshot.ranks) {
    // A stage of a pipeline may be frozen.
    if (!view.signs().idle_optimizer) return std::nullopt;
    if (!idle) idle = *view.signs().idle_optimizer;
    ranks.push_back(view.rank);
  }
  if (!idle) return std::nullopt;
  const auto [why, hint] = [&]() -> std::pair<const char*, const char*> {
    switch (idle->cause) {
      case IdleCause::NoBackward:
        return {" Nothing has called backward.", "Call `loss.backward()` before each step."};
      case IdleCause::NoGradients:
        return {" Its parameters have no gradients.",
                "Make the optimizer after whatever replaces the model's parameters, such as "
                "`fully_shard`, a copy or a new layer. Call `zero_grad` before `backward`, and not "
                "between it and the step."};
      case IdleCause::NoRate:
        return {" Its learning rate is 0.", "Check the rate, and that its scheduler is stepped."};
      default:
        return {"",
                "Check that the gradients are not zeroed before the step, and that the rate "
                "is not too small for the weights' precision."};
    }
  }();
  Verdict verdict{
      .reason = Reason::NotLearning,
      .culprits = ranks,
      .message = formatted("The optimizer has made {} steps, and no weight has changed.{}",
                           idle->steps, why),
      .hint = hint};
  point_at(idle->place, snapshot.spec.working_dir, verdict);
  return verdict;
}

}  // namespace muster
