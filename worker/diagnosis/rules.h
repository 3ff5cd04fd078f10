// One rule for each cause. A rule is a pure function of the evidence; rules/ has a file for each.
#pragma once

#include <algorithm>
#include <optional>

#include "worker/diagnosis/waits.h"

namespace muster {

// That some call can never end well. Reports are not of one moment, so a proof counts only if it
// still stands once each witness has spoken again.
struct Proof {
  Verdict verdict;
  std::vector<int> witnesses;
  // Those that wait for the call. Unless one of them has no way out, the job may yet go on, and
  // this is only a suspicion. Empty if the job fails whatever they do.
  std::vector<int> waiters = {};
  bool awaits_others = false;  // who may yet show which side is at fault

  [[nodiscard]] bool is_certain(const AttemptSnapshot& snapshot) const {
    return waiters.empty() || std::ranges::any_of(waiters, [&](int rank) {
             return has_no_way_out(snapshot.ranks[rank]);
           });
  }
};

// Keeps the first that is certain, or else the first. Returns whether that is certain.
inline bool keep_best(const AttemptSnapshot& snapshot, std::optional<Proof>& best,
                      std::optional<Proof> other) {
  if (best && best->is_certain(snapshot)) return true;
  const bool is_certain = other && other->is_certain(snapshot);
  if (is_certain || !best) best = std::move(other);
  return is_certain;
}

std::optional<Proof> mismatched_calls(const AttemptSnapshot& snapshot, const Waits& waits);
std::optional<Proof> circular_wait(const AttemptSnapshot& snapshot, const Waits& waits);
std::optional<Proof> crossed_groups(const AttemptSnapshot& snapshot, const Waits& waits);
std::optional<Proof> needed_rank_gone(const AttemptSnapshot& snapshot, const Waits& waits);
std::optional<Proof> impossible_world(const AttemptSnapshot& snapshot, const Waits& waits);
std::optional<Proof> shared_gpu(const AttemptSnapshot& snapshot, const Waits& waits);

// That the job is held up, by something that may yet end.
struct Stall {
  Verdict verdict;
  Duration lasted = 0s;        // against `stallWarning`
  Duration without_hope = 0s;  // against `stallTimeout`
  // For one that may be a regular part of the job: the ranks that it holds, and where.
  std::vector<int> paused = {};
  std::string paused_in = {};
  bool has_victims = false;  // whose own time-outs it explains
};

std::optional<Stall> awaited_rank(const AttemptSnapshot& snapshot, const Waits& waits);
std::optional<Stall> odd_world(const AttemptSnapshot& snapshot, const Waits& waits);
std::optional<Stall> stuck_teardown(const AttemptSnapshot& snapshot, const Waits& waits);
std::optional<Stall> stuck_exit(const AttemptSnapshot& snapshot, const Waits& waits);
std::optional<Stall> held_process(const AttemptSnapshot& snapshot, const Waits& waits);
std::optional<Stall> stopped_steps(const AttemptSnapshot& snapshot, const Waits& waits);

// That it is wrong, or slow, without failing.
std::optional<Verdict> differing_replicas(const AttemptSnapshot& snapshot);
std::optional<Verdict> independent_copies(const AttemptSnapshot& snapshot);
std::optional<Verdict> joined_by_muster(const AttemptSnapshot& snapshot);
std::optional<Verdict> foreign_port(const AttemptSnapshot& snapshot);
std::optional<Verdict> same_batches(const AttemptSnapshot& snapshot);
std::optional<Verdict> overlapping_parts(const AttemptSnapshot& snapshot);
std::optional<Verdict> same_order(const AttemptSnapshot& snapshot);
std::optional<Verdict> not_finite(const AttemptSnapshot& snapshot);
std::optional<Verdict> not_learning(const AttemptSnapshot& snapshot);
std::optional<Verdict> shared_file(const AttemptSnapshot& snapshot);
std::optional<Verdict> memory_growth(const AttemptSnapshot& snapshot);
std::optional<Verdict> straggler(const AttemptSnapshot& snapshot);

// That muster cannot see some ranks, or their collectives.
std::optional<Verdict> unobserved_ranks(const AttemptSnapshot& snapshot);

// Why ranks failed in a collective, or on their way into the world.
std::optional<Verdict> hidden_exception(const AttemptSnapshot& snapshot);
std::optional<Verdict> differing_models(const AttemptSnapshot& snapshot);
std::optional<Verdict> differing_groups(const AttemptSnapshot& snapshot);
std::optional<Verdict> stray_call(const AttemptSnapshot& snapshot);
std::optional<Verdict> late_for_barrier(const AttemptSnapshot& snapshot);
std::optional<Verdict> mismatch_on_record(const AttemptSnapshot& snapshot);
std::optional<Verdict> mismatch_by_place(const AttemptSnapshot& snapshot);
std::optional<Verdict> departed_rank(const AttemptSnapshot& snapshot);
std::optional<Verdict> doubled_ranks(const AttemptSnapshot& snapshot, bool only_living);
std::optional<Verdict> misfit_world(const AttemptSnapshot& snapshot);

}  // namespace muster
