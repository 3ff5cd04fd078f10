// Ranks that all train, and never exchange anything.
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

// Fewer steps than this between collectives may be accumulation, or local SGD.
constexpr std::int64_t kStepsToBeAlone = 100;

const ProcessSnapshot* trainer_of(const RankView& view) {
  return view.member != nullptr ? view.member : view.probe;
}

bool is_alone(const RankView& view) {
  const ProcessSnapshot* trainer = trainer_of(view);
  if (trainer == nullptr || trainer->steps == 0 || trainer->other_transport) return false;
  if (!trainer->join || trainer->join->size == 1) return true;
  return trainer->complete && !trainer->model && trainer->steps_alone == trainer->steps &&
         trainer->steps >= kStepsToBeAlone;
}

}  // namespace

std::optional<Verdict> independent_copies(const AttemptSnapshot& snapshot) {
  if (snapshot.size() == 1 || !std::all_of(snapshot.ranks.begin(), snapshot.ranks.end(), is_alone))
    return std::nullopt;
  const ProcessSnapshot& first = *trainer_of(snapshot.ranks.front());
  const bool has_world = first.join && first.join->size > 1;
  Verdict verdict{
      .reason = Reason::WorldMismatch,
      .culprits = all_ranks(snapshot),
      .message = formatted("The {} ranks train independent copies: {}.", snapshot.size(),
                           has_world ? "they step their optimizers, and exchange nothing"
                                     : "none has joined the others through init_process_group"),
      .hint = has_world ? "Wrap the model in DistributedDataParallel. On the CPU, give Hugging "
                          "Face's Trainer use_cpu=True."
                        : "Call init_process_group and wrap the model in DistributedDataParallel. "
                          "On the CPU, give Lightning strategy=\"ddp\" and `devices`, and "
                          "accelerate ACCELERATE_USE_CPU=true."};
  point_at(first.step_place, snapshot.spec.working_dir, verdict);
  return verdict;
}

std::optional<Verdict> joined_by_muster(const AttemptSnapshot& snapshot) {
  const RankView& first = snapshot.ranks.front();
  if (!first.signs().joined_at || first.steps == 0) return std::nullopt;
  Verdict verdict{
      .reason = Reason::WorldMismatch,
      .culprits = all_ranks(snapshot),
      .message =
          "With no GPU, this script would train a separate copy on each rank. muster has "
          "joined them into one model, which torchrun would not.",
      .hint = "Give TrainingArguments use_cpu=True."};
  point_at(first.signs().joined_at, snapshot.spec.working_dir, verdict);
  return verdict;
}

}  // namespace muster
