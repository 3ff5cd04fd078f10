// Ranks that train on the same samples, and epochs that have the same order.
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

// Such as those of tensor or sequence parallelism, whose ranks share their batches on purpose.
bool has_smaller_groups(const RankView& view) {
  return view.member != nullptr &&
         std::ranges::any_of(view.member->channels, [](const Channel& it) {
           return it.kind == ChannelKind::Group && !it.members.empty();
         });
}

}  // namespace

std::optional<Verdict> same_batches(const AttemptSnapshot& snapshot) {
  const auto groups = group_ranks(all_ranks(snapshot), [&](int rank) {
    const auto& inputs = snapshot.ranks[rank].signs().inputs;
    return inputs ? inputs->channel + " " + inputs->digest : "";
  });
  std::size_t heard = 0;
  for (const auto& group : groups) heard += group.size();
  if (heard < snapshot.ranks.size() || groups.back().size() < 2) return std::nullopt;
  const std::vector<int>& alike = groups.back();
  const RankView& first = snapshot.ranks[alike.front()];
  const ModelInputs inputs = first.signs().inputs.value_or(ModelInputs{});
  const Channel* channel = first.channel(inputs.channel);
  const bool is_whole_group =
      alike.size() == snapshot.members_of(channel != nullptr ? *channel : Channel{}).size();
  if (!is_whole_group && has_smaller_groups(first)) return std::nullopt;
  Verdict verdict{
      .reason = Reason::DataRepeated,
      .culprits = alike,
      .message = formatted("{} train on the very same batches, so all but one add nothing.",
                           name_ranks(alike)),
      .hint =
          "Give the DataLoader `sampler=DistributedSampler(dataset)`. Split an IterableDataset "
          "by RANK, and not by LOCAL_RANK."};
  point_at(inputs.place, snapshot.spec.working_dir, verdict);
  return verdict;
}

std::optional<Verdict> overlapping_parts(const AttemptSnapshot& snapshot) {
  // Where ranks split one dataset among fewer than all, each team may have its own seed.
  std::vector<DataSplit> splits;
  for (const RankView& view : snapshot.ranks) {
    const auto& split = view.signs().split;
    if (!split || split->parts != snapshot.size() || split->part != view.rank) return std::nullopt;
    splits.push_back(*split);
    if (split->samples != splits.front().samples) return std::nullopt;
  }
  const auto groups = group_ranks(all_ranks(snapshot), [&](int it) { return splits[it].seed; });
  if (groups.size() < 2) return std::nullopt;
  Verdict verdict{
      .reason = Reason::DataRepeated,
      .culprits = minority(groups),
      .message =
          formatted("DistributedSampler's seed is {} on {} and {} on {}. So the ranks' parts "
                    "overlap, and each epoch misses some samples.",
                    splits[groups[0][0]].seed, naming(groups[0]), splits[groups[1][0]].seed,
                    naming(groups[1])),
      .hint = "Give DistributedSampler the same seed on every rank. It makes their parts differ."};
  point_at(splits.front().place, snapshot.spec.working_dir, verdict);
  return verdict;
}

std::optional<Verdict> same_order(const AttemptSnapshot& snapshot) {
  for (const RankView& view : snapshot.ranks) {
    const auto& order = view.signs().same_order;
    if (!order) continue;
    Verdict verdict{
        .reason = Reason::DataRepeated,
        .culprits = all_ranks(snapshot),
        .message = "The DataLoader shuffles, but each epoch has the same order as the last.",
        .hint = order->is_distributed
                    ? "Call `sampler.set_epoch(epoch)` before each epoch's loop."
                    : "Seed once, before the first epoch, or add the epoch to the seed."};
    point_at(order->place, snapshot.spec.working_dir, verdict);
    return verdict;
  }
  return std::nullopt;
}

}  // namespace muster
