// A loss that became NaN or infinite, and took the training with it.
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {

std::optional<Verdict> not_finite(const AttemptSnapshot& snapshot) {
  std::optional<BadLoss> first;
  LossHarm harm = LossHarm::None;
  for (const RankView& view : snapshot.ranks) {
    const auto& loss = view.signs().bad_loss;
    if (!loss) continue;
    if (!first || loss->step < first->step) first = *loss;
    if (harm == LossHarm::None) harm = loss->harm;
  }
  if (!first || harm == LossHarm::None) return std::nullopt;
  std::vector<int> earliest;
  int with_losses = 0;
  for (const RankView& view : snapshot.ranks) {
    const TrainingSigns& signs = view.signs();
    // One that has not spoken since may have been the first.
    if (view.probe != nullptr && view.is_heard() && !signs.bad_loss &&
        (signs.loss_checked > 0 ? signs.loss_checked < first->step : view.steps < first->step))
      return std::nullopt;
    with_losses += signs.loss_checked > 0 ? 1 : 0;
    if (signs.bad_loss && signs.bad_loss->step == first->step) earliest.push_back(view.rank);
  }
  const bool is_everywhere = std::ssize(earliest) == with_losses;
  Verdict verdict{
      .reason = Reason::NotFinite,
      .culprits = earliest,
      .message = formatted("The loss became {} at step {}{}. {}", first->kind, first->step,
                           is_everywhere ? "" : ", first on " + naming(earliest),
                           harm == LossHarm::Weights
                               ? "The weights are now not finite either, and will not recover."
                               : "It has stayed so, and every step since has been skipped."),
      .hint =
          is_everywhere
              ? "Go back to a checkpoint from before that step. Lower the learning rate or clip "
                "the gradients, and look for a sqrt or a log of 0, whose gradient is not finite."
              : "Go back to a checkpoint from before that step, and look at that rank's batch: "
                "a mean over an empty mask, a log of 0, or a NaN in the data."};
  point_at(first->place, snapshot.spec.working_dir, verdict);
  return verdict;
}

}  // namespace muster
