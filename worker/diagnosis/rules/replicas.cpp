// Replicas of one DDP model that are not alike.
#include <cmath>

#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

// Machines of different kinds may round differently.
constexpr double kTolerance = 1e-4;

using Checkups = std::map<int, const Checkup*>;

bool weights_differ(const std::vector<double>& a, const std::vector<double>& b) {
  for (std::size_t at = 0; a.size() == b.size() && at + 1 < a.size(); at += 2) {
    if (std::abs(a[at] - b[at]) > kTolerance * std::max(a[at + 1], b[at + 1])) return true;
  }
  return false;
}

std::vector<int> ranks_in(const Checkups& checkups) {
  std::vector<int> ranks;
  for (const auto& [rank, checkup] : checkups) ranks.push_back(rank);
  return ranks;
}

std::optional<Verdict> compare_settings(const Checkups& checkups) {
  const Checkup& first = *checkups.begin()->second;
  const auto is_alike = [&](const auto& it) { return it.second->settings == first.settings; };
  if (std::all_of(checkups.begin(), checkups.end(), is_alike)) return std::nullopt;
  for (const auto& setting : first.settings) {
    const auto value_on = [&](int rank) {
      return lookup(checkups.at(rank)->settings, setting.first).value_or("unset");
    };
    const auto groups = group_ranks(ranks_in(checkups), value_on);
    if (groups.size() < 2) continue;
    return Verdict{
        .reason = Reason::ReplicasDiffer,
        .culprits = minority(groups),
        .message = formatted(
            "The replicas' optimizers differ at step {}: {} is {} on {}, and {} on {}.", first.step,
            setting.first, value_on(groups.front().front()), naming(groups.front()),
            value_on(groups.back().front()), naming(groups.back())),
        .hint =
            "DDP shares gradients and nothing else. Choose hyperparameters once, in `params` or on "
            "rank 0 with a broadcast, and give a scheduler a metric that has been all-reduced."};
  }
  return std::nullopt;
}

std::optional<Verdict> compare_weights(const Checkups& checkups) {
  std::vector<const Checkup*> kinds;
  const auto groups = group_ranks(ranks_in(checkups), [&](int rank) {
    const Checkup* own = checkups.at(rank);
    if (own->weights.empty()) return std::string();
    std::size_t kind = 0;
    while (kind < kinds.size() && weights_differ(kinds[kind]->weights, own->weights)) ++kind;
    if (kind == kinds.size()) kinds.push_back(own);
    return std::to_string(kind);
  });
  if (groups.size() < 2) return std::nullopt;
  return Verdict{
      .reason = Reason::ReplicasDiffer,
      .culprits = minority(groups),
      .message = formatted("By step {}, the weights of {} differ from those of {}.",
                           kinds.front()->step, naming(groups.front()), naming(groups.back())),
      .hint =
          "Call the DDP wrapper and not its `.module`, load checkpoints on every rank, and "
          "change weights or gradients only in the same way everywhere."};
}

}  // namespace

std::optional<Verdict> differing_replicas(const AttemptSnapshot& snapshot) {
  std::map<std::pair<std::int64_t, std::string>, Checkups> comparable;
  for (const RankView& view : snapshot.ranks) {
    if (view.member == nullptr) continue;
    for (const Checkup& checkup : view.member->checkups)
      comparable[{checkup.step, checkup.id}][view.rank] = &checkup;
  }
  // Different settings lead to different weights, and are the better explanation.
  for (const auto compare : {compare_settings, compare_weights}) {
    for (const auto& [key, checkups] : comparable) {
      const RankView& first = snapshot.ranks[checkups.begin()->first];
      const Channel* channel =
          first.member->model ? first.channel(first.member->model->channel) : nullptr;
      // The majority is known only once all have been heard.
      if (checkups.size() < snapshot.members_of(channel != nullptr ? *channel : Channel{}).size())
        continue;
      auto verdict = compare(checkups);
      if (!verdict) continue;
      const Checkup& odd = *checkups.at(verdict->culprits.front());
      point_at(odd.place, snapshot.spec.working_dir, *verdict);
      if (odd.unused_wrapper && compare == compare_weights) {
        verdict->message += " The model was wrapped for DDP, and is trained without its wrapper.";
        verdict->hint =
            "Train the model that DistributedDataParallel or `prepare` returns, as in `model = "
            "accelerator.prepare(model)`. Only its forward makes ranks share their gradients.";
        point_at(odd.unused_wrapper, snapshot.spec.working_dir, *verdict);
      }
      return verdict;
    }
  }
  return std::nullopt;
}

std::optional<Verdict> differing_models(const AttemptSnapshot& snapshot) {
  const auto model_on = [&](int rank) {
    const ProcessSnapshot* member = snapshot.ranks[rank].member;
    return member != nullptr && member->model ? &*member->model : nullptr;
  };
  const auto ranks = all_ranks(snapshot);
  const auto unbuilt = std::find_if(ranks.begin(), ranks.end(), [&](int rank) {
    return model_on(rank) && !model_on(rank)->built;
  });
  if (unbuilt == ranks.end()) return std::nullopt;
  const ModelShape& failed = *model_on(*unbuilt);
  const auto groups = group_ranks(ranks, [&](int rank) {
    const ModelShape* own = model_on(rank);
    return own != nullptr && own->channel == failed.channel && own->ordinal == failed.ordinal
               ? own->digest
               : "";
  });
  if (groups.size() < 2) return std::nullopt;
  const ModelShape &odd = *model_on(groups.front().front()),
                   &usual = *model_on(groups.back().front());
  const auto size_of = [](const ModelShape& it) {
    return counted(it.elements, "parameter") + " in " + counted(it.tensors, "tensor");
  };
  Verdict verdict{
      .reason = Reason::ReplicasDiffer,
      .culprits = minority(groups),
      .message =
          formatted("The ranks gave {} different models: {} on {}, and {} on {}.",
                    snapshot.is_native() ? "DataParallel" : "DistributedDataParallel", size_of(odd),
                    naming(groups.front()), size_of(usual), naming(groups.back())),
      .hint =
          "Does each rank draw its own hyperparameters? Choose them once, in `params` or "
          "on rank 0 with a broadcast."};
  const auto [ours, theirs] =
      std::mismatch(odd.shapes.begin(), odd.shapes.end(), usual.shapes.begin(), usual.shapes.end());
  if (ours != odd.shapes.end() && theirs != usual.shapes.end())
    verdict.message += formatted(" The first to differ are {} and {}.", *ours, *theirs);
  point_at(odd.place, snapshot.spec.working_dir, verdict);
  return verdict;
}

}  // namespace muster
