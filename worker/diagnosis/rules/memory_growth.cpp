// A rank whose memory grows with every step.
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {

std::optional<Verdict> memory_growth(const AttemptSnapshot& snapshot) {
  const auto has_growth = [](const RankView& it) { return it.signs().growth.has_value(); };
  const auto first = std::ranges::find_if(snapshot.ranks, has_growth);
  if (first == snapshot.ranks.end()) return std::nullopt;
  const Growth& growth = *first->signs().growth;
  std::vector<int> ranks;
  std::int64_t sharing = 0;
  for (const RankView& view : snapshot.ranks) {
    if (has_growth(view)) ranks.push_back(view.rank);
    sharing += has_growth(view) && view.host == first->host ? 1 : 0;
  }
  const double rate = std::max(static_cast<double>(growth.bytes_per_step), 1.0);
  const double steps_left =
      static_cast<double>(growth.room) / rate / static_cast<double>(growth.on_gpu ? 1 : sharing);
  const double seconds_left = std::clamp(steps_left * growth.step_seconds, 0.0, 1e9);
  Verdict verdict{
      .reason = Reason::MemoryGrowth,
      .culprits = ranks,
      .message = formatted(
          "The {} of {} has grown by {:.3g} MiB a step for {} steps. At that rate it runs out in "
          "about {:.0f} more, or {}.",
          growth.on_gpu ? "GPU memory" : "memory", naming(ranks), rate / (1 << 20), growth.steps,
          steps_left, approximate(Duration(static_cast<std::int64_t>(seconds_left * 1000)))),
      .hint = growth.variable.empty()
                  ? "Look for a list or a total that keeps something of each step. Keep "
                    "`tensor.item()`, or `tensor.detach()`, in place of a tensor with its graph."
                  : formatted("Add `.detach()` or `.item()` to what goes into `{}`. It keeps the "
                              "graph of every step.",
                              shorten(printable(growth.variable), 80))};
  point_at(growth.place, snapshot.spec.working_dir, verdict);
  return verdict;
}

}  // namespace muster
