#include "controller/sweeps/pruning.h"

#include <algorithm>

namespace muster {
namespace {

bool has_finished(const Trial& trial) {
  return trial.phase == TrialPhase::Succeeded && !trial.stop;
}

// Over ssh the folder is out of sight, and only a trial that finished is taken to have saved.
bool has_checkpoints(const Trial& trial) {
  return (trial.saved ? !trial.saved->empty() : has_finished(trial)) && !trial.checkpoints_deleted;
}

// A better trial that has left only its config.json is no reason to delete a model.pt.
bool has_all_kinds_of(const Trial& other, const Trial& trial) {
  return !trial.saved || !other.saved || std::ranges::includes(*other.saved, *trial.saved);
}

// It may be the best of all.
bool has_unknown_score(const Trial& trial) {
  if (trial.phase != TrialPhase::Failed) return !trial.objective;
  const Reason reason = trial.verdict ? trial.verdict->reason : Reason::Unknown;
  return reason == Reason::NoObjective || reason == Reason::UnreadableMetric;
}

}  // namespace

std::vector<int> trials_to_prune(const SweepSpec& spec, const SweepStatus& status) {
  if (!spec.keep_best || !spec.objective) return {};
  std::vector<const Trial*> kept, others;
  bool keeps_a_finished = false;
  for (const Trial* trial : leaderboard(spec, status)) {
    if (!trial->has_ended()) continue;
    const bool has_place =
        std::ssize(kept) < *spec.keep_best || (!keeps_a_finished && has_finished(*trial));
    const bool is_kept = trial->is_ranked() && has_checkpoints(*trial) && has_place;
    keeps_a_finished |= is_kept && has_finished(*trial);
    (is_kept ? kept : others).push_back(trial);
  }
  std::vector<int> numbers;
  std::vector<const Trial*> left = kept;
  for (const Trial* trial : others) {
    const auto is_as_good = [&](const Trial* it) {
      return !spec.objective->prefers(*trial->objective, *it->objective);
    };
    const bool is_surpassed = trial->objective
                                  ? std::ranges::count_if(kept, is_as_good) >= *spec.keep_best
                                  : keeps_a_finished;
    if (trial->checkpoints_deleted || has_unknown_score(*trial)) continue;
    const auto stands_in = [&](const Trial* it) { return has_all_kinds_of(*it, *trial); };
    if (is_surpassed && std::ranges::any_of(left, stands_in)) {
      numbers.push_back(trial->number);
    } else if (trial->is_ranked()) {
      left.push_back(trial);
    }
  }
  return numbers;
}

}  // namespace muster
