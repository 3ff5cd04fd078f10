// The part of a step that stands out: on a rank that the others wait for, or else on all.
#include "worker/diagnosis/profiler.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

using enum StepPart;

constexpr std::int64_t kFewestSteps = 5;
// Below this, a share is mostly the noise of a small model.
constexpr double kLeastSeconds = 0.002;
// Of a step, by which a rank waits less than the others.
constexpr double kLeastLead = 0.2;

struct Slow {
  StepPart part;
  std::vector<const TimedRank*> ranks;
  bool holds_others_up = false;
};

double median_of(const std::vector<const TimedRank*>& ranks, StepPart part) {
  std::vector<double> all;
  all.reserve(ranks.size());
  for (const TimedRank* rank : ranks) all.push_back(rank->of(part));
  std::ranges::nth_element(all, all.begin() + std::ssize(all) / 2);
  return all[all.size() / 2];
}

std::optional<Slow> slow_ranks(const std::vector<TimedRank>& ranks) {
  const auto waits = [](const TimedRank& it) { return it.share(Waiting); };
  const double least = waits(*std::ranges::min_element(ranks, {}, waits)),
               most = waits(*std::ranges::max_element(ranks, {}, waits));
  if (most - least < kLeastLead) return std::nullopt;
  Slow slow{Other, {}, true};
  std::vector<const TimedRank*> others;
  for (const TimedRank& rank : ranks)
    (waits(rank) < (least + most) / 2 ? slow.ranks : others).push_back(&rank);
  double largest = 0;
  for (const StepPart part : {Data, Forward, Backward, Optimizer, Other}) {
    const double excess = median_of(slow.ranks, part) - median_of(others, part);
    if (excess > largest) slow.part = part;
    largest = std::max(largest, excess);
  }
  const bool is_clear = largest >= std::max(kLeastSeconds, ranks.front().step() * kLeastLead / 2);
  return is_clear ? std::optional(slow) : std::nullopt;
}

// The backward pass usually takes about twice as long as the forward.
bool stands_out(const TimedRank& rank, StepPart part) {
  if (rank.of(part) < (part == Waiting ? 5 : 1) * kLeastSeconds) return false;
  const double share = rank.share(part);
  switch (part) {
    case Forward: return share >= 0.4 && share > 1.5 * rank.share(Backward);
    case Backward: return share >= 0.45 && share > 3.5 * rank.share(Forward);
    case Waiting: return share >= 0.5;
    default: return share >= 0.35;
  }
}

std::optional<Slow> slow_part(const std::vector<TimedRank>& ranks) {
  std::optional<Slow> best;
  for (const StepPart part : kStepParts) {
    Slow slow{part, {}};
    for (const TimedRank& rank : ranks) {
      if (stands_out(rank, part)) slow.ranks.push_back(&rank);
    }
    if (slow.ranks.size() < (part == Waiting ? ranks.size() : (ranks.size() + 1) / 2)) continue;
    if (!best || median_of(slow.ranks, part) > median_of(best->ranks, best->part)) best = slow;
  }
  return best;
}

bool waits_for_gpu(const std::string& source) {
  return std::ranges::any_of(Strings{".item()", ".cpu()", ".tolist()", ".numpy()", "synchronize("},
                             [&](const std::string& call) { return contains(source, call); });
}

std::string advice_on_data(const StepTimes& times) {
  const int workers = times.loader_workers.value_or(0);
  if (workers >= times.cpus && times.cpus > 0) {
    return formatted(
        "Ask for more CPUs with `cpusPerRank`: the loader has {}, and the rank may "
        "use only {}.",
        counted(workers, "worker"), counted(times.cpus, "CPU"));
  }
  return workers == 0 ? "Give the DataLoader workers, as with `num_workers=4`, so that it loads "
                        "while the model computes."
                      : formatted(
                            "Raise the DataLoader's `num_workers` from {}, set "
                            "`persistent_workers=True`, or do less for each sample.",
                            workers);
}

std::string advice(const Slow& slow, const std::string& source, bool is_saving) {
  const StepTimes& times = *slow.ranks.front()->times;
  if (is_saving)
    return "Save checkpoints less often, or with `torch.distributed.checkpoint.async_save`.";
  if (slow.part == Data) return advice_on_data(times);
  if (waits_for_gpu(source)) {
    return "Read values with `.item()` or `.cpu()` only every so many steps. On a GPU, each such "
           "call waits for it, and leaves it idle afterwards.";
  }
  if (times.cpu_wait_seconds > 0.3 * times.sampled_for && slow.part != Waiting) {
    return formatted(
        "Ask for more CPUs with `cpusPerRank`, or lower OMP_NUM_THREADS: the rank "
        "waits for a CPU {:.0f}% of the time.",
        100 * times.cpu_wait_seconds / times.sampled_for);
  }
  if (slow.holds_others_up) {
    return "Give the ranks equal work. If they have it, see whether that rank's GPU or machine is "
           "slower or shared.";
  }
  switch (slow.part) {
    case Optimizer: return "Try `fused=True` or `foreach=True`, or accumulate several batches.";
    case Waiting:
      return "Make larger batches, or accumulate several under `no_sync`, so that there is less "
             "to exchange for the work done. Batches of uneven cost also make ranks wait in turn.";
    case Other: return "Do that less often, or move it into a DataLoader's workers or a thread.";
    default: return "Try mixed precision or torch.compile, or look closer with torch.profiler.";
  }
}

}  // namespace

std::optional<Bottleneck> find_bottleneck(const AttemptSnapshot& snapshot,
                                          const std::vector<TimedRank>& ranks) {
  if (std::ranges::any_of(ranks, [](const auto& it) { return it.times->steps < kFewestSteps; }))
    return std::nullopt;
  auto slow = slow_ranks(ranks);
  if (!slow) slow = slow_part(ranks);
  if (!slow) return std::nullopt;
  const TimedRank& first = *slow->ranks.front();
  const auto& parts = first.times->parts;
  const auto index = static_cast<std::size_t>(slow->part);
  const bool is_saving =
      slow->part == Other && parts[kTimedCheckpoints].seconds > parts[index].seconds;

  Bottleneck found{.part = slow->part};
  for (const TimedRank* rank : slow->ranks) found.culprits.push_back(rank->rank);
  if (const auto& place = parts[is_saving ? kTimedCheckpoints : index].place) {
    found.location = location_of(*place, snapshot.spec.working_dir);
    found.source = place->source;
  }
  constexpr std::array kDoings{
      "waiting for data", "in the forward pass", "in the backward pass",
      "in the optimizer", "in collectives",      "outside the model, its data and its optimizer"};
  found.message = formatted(
      "{} {} {:.0f}% of each step of {} {}{}.", name_ranks(snapshot, found.culprits),
      verb(found.culprits, "spends", "spend"), 100 * first.share(slow->part),
      brief_time(first.step()), is_saving ? "saving checkpoints and the like" : kDoings.at(index),
      slow->holds_others_up ? ", and the others wait" : "");
  found.hint = advice(*slow, found.source, is_saving);
  return found;
}

}  // namespace muster
