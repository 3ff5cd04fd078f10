// A rank for which the others wait in step after step, while it waits for nobody.
#include <cmath>

#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

constexpr int kFewestSteps = 12;
// Less than this in each step is the noise of scheduling.
constexpr double kFewestSecondsLost = 0.01;
constexpr double kSmallestGap = 0.3;
// The shares come from samples, and are tested many times a second for days.
constexpr double kStandardErrors = 5;

// Ranks are comparable if they hold one DDP model, or if all do everything together.
std::string team_of(const RankView& view) {
  const ProcessSnapshot* member = view.member;
  if (member == nullptr || !member->pace || !member->complete || view.is_unobserved()) return {};
  const auto any = [&](const auto& test) {
    return std::any_of(member->channels.begin(), member->channels.end(), test);
  };
  if (any([](const Channel& it) { return it.kind == ChannelKind::Pair; })) return {};
  if (member->model) return member->model->channel;
  return any([](const Channel& it) { return !it.members.empty(); }) ? "" : "world";
}

bool is_clearly_less(const PaceWindow& own, const PaceWindow& usual) {
  if (std::min(own.steps, usual.steps) < kFewestSteps) return false;
  const double gap = usual.waited - own.waited, mean = (usual.waited + own.waited) / 2;
  const double error = std::sqrt(mean * (1 - mean) * (1.0 / own.steps + 1.0 / usual.steps));
  return gap >= kSmallestGap && gap >= kStandardErrors * error;
}

std::optional<Verdict> judge(const AttemptSnapshot& snapshot, std::vector<int> team,
                             std::size_t window) {
  const auto pace_of = [&](int rank) -> const Pace& { return *snapshot.ranks[rank].member->pace; };
  std::erase_if(team, [&](int rank) { return pace_of(rank).windows.size() <= window; });
  if (team.size() < 2) return std::nullopt;
  const auto window_of = [&](int rank) { return pace_of(rank).windows[window]; };
  std::sort(team.begin(), team.end(),
            [&](int a, int b) { return window_of(a).waited < window_of(b).waited; });
  const PaceWindow usual = window_of(team[team.size() / 2]);
  const int slowest_rank = team.front();
  const Pace& slowest = pace_of(slowest_rank);
  if (!is_clearly_less(window_of(team.front()), usual)) return std::nullopt;
  if ((usual.waited - window_of(team.front()).waited) * slowest.step_seconds < kFewestSecondsLost)
    return std::nullopt;
  // Others that are about as slow are named with it, so that noise does not pick among them.
  const double middle = (window_of(team.front()).waited + usual.waited) / 2;
  std::erase_if(team, [&](int rank) { return window_of(rank).waited >= middle; });
  std::sort(team.begin(), team.end());
  const RankView& first = snapshot.ranks[slowest_rank];
  const std::string where = slowest.on_gpu     ? "on " + first.gpu()
                            : slowest.in_model ? "in compute"
                                               : "in getting data, or other work outside the model";
  Verdict verdict{
      .reason = Reason::Straggler,
      .culprits = team,
      .message = formatted("{} {} slow {}: the others wait for {:.0f}% of each step of {:.2g}s.",
                           name_ranks(snapshot, team), verb(team, "is", "are"), where,
                           100 * usual.waited, slowest.step_seconds),
      .hint = slowest.on_gpu
                  ? "Are its batches larger, or is that GPU shared or throttled? `nvidia-smi -q -d "
                    "PERFORMANCE,PIDS` on its node tells."
              : slowest.in_model
                  ? "Are its batches larger, or is its GPU or CPU shared or throttled?"
                  : "Are its samples larger or its storage slower, or does it alone log or "
                    "save at each step?"};
  if (slowest.on_gpu) return verdict;
  if (!slowest.in_model && !snapshot.is_native())
    verdict.hint += " More DataLoader workers may hide it.";
  point_at(slowest.place, snapshot.spec.working_dir, verdict);
  return verdict;
}

}  // namespace

std::optional<Verdict> straggler(const AttemptSnapshot& snapshot) {
  for (const auto& team :
       group_ranks(all_ranks(snapshot), [&](int rank) { return team_of(snapshot.ranks[rank]); })) {
    for (const std::size_t window : {0, 1}) {
      if (auto verdict = judge(snapshot, team, window)) return verdict;
    }
  }
  return std::nullopt;
}

}  // namespace muster
