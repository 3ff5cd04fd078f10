#include "worker/protocol/training_signs.h"

namespace muster {

std::vector<std::optional<Frame>*> TrainingSigns::places() {
  std::vector<std::optional<Frame>*> all{&joined_at};
  const auto add = [&](auto&... signs) { ((signs ? all.push_back(&signs->place) : void()), ...); };
  add(inputs, split, same_order, bad_loss, idle_optimizer, growth);
  for (FileWrite& write : writes) all.push_back(&write.place);
  return all;
}

MUSTER_RECORD(ModelInputs, channel, digest, place);
MUSTER_RECORD(DataSplit, part, parts, seed, samples, place);
MUSTER_RECORD(SameOrder, is_distributed, place);
MUSTER_RECORD(BadLoss, step, kind, harm, place);
MUSTER_RECORD(IdleOptimizer, cause, steps, place);
MUSTER_RECORD(Growth, on_gpu, bytes_per_step, steps, step_seconds, room, variable, place);
MUSTER_RECORD(FileWrite, path, step, place);
MUSTER_RECORD(TrainingSigns, inputs, split, same_order, loss_checked, bad_loss, idle_optimizer,
              growth, writes, joined_at);

}  // namespace muster
