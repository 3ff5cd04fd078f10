#include "worker/diagnosis/hang_detector.h"

#include <array>

#include "common/sequences.h"
#include "worker/diagnosis/blockers.h"
#include "worker/diagnosis/places.h"
#include "worker/diagnosis/post_mortem.h"
#include "worker/diagnosis/stalled_rank.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

constexpr Duration kLongestGap = 2s;
constexpr Duration kTimeToConfirm = 600ms;
constexpr Duration kTimeForOthers = 1500ms;
constexpr Duration kDefaultStallTimeout = 30min;
// So that the script's own time-out, which it may be counting on, comes first.
constexpr Duration kAfterOwnTimeout = 30s;
// A pause that the job has come out of before gets no warning unless it is this many times as long.
constexpr int kTimesUsualPause = 2;

// Once found, these stay so.
constexpr std::array kSilentFaults{differing_replicas, same_batches,  overlapping_parts,
                                   same_order,         not_finite,    not_learning,
                                   shared_file,        memory_growth, joined_by_muster};

std::string pulse_of(const RankView& view) {
  if (view.probe == nullptr) return formatted("{}", view.steps);
  return formatted("{} {} {}", view.steps, view.probe->pid, view.probe->pulse);
}

Duration stall_timeout(const AttemptSnapshot& snapshot) {
  Duration timeout = kDefaultStallTimeout;
  for (const RankView& view : snapshot.ranks) {
    if (view.probe != nullptr) timeout = std::max(timeout, view.probe->timeout + kAfterOwnTimeout);
  }
  return snapshot.spec.failure_policy.stall_timeout.value_or(timeout);
}

void add_places(const AttemptSnapshot& snapshot, const Waits& waits, Verdict& verdict) {
  append(verdict.evidence, places_of(snapshot, waits, verdict.culprits));
}

// Ranks go astray because one of them has raised, or has built another model.
Verdict deepest_cause(const AttemptSnapshot& snapshot, const Waits& waits, Verdict verdict) {
  if (verdict.reason == Reason::RankFailed) return post_mortem(snapshot, verdict.culprits.front());
  if (verdict.reason == Reason::CollectiveMismatch || verdict.reason == Reason::RankLeft) {
    for (const auto rule : {hidden_exception, differing_models, differing_groups, stray_call}) {
      auto cause = rule(snapshot);
      if (!cause) continue;
      verdict = std::move(*cause);
      break;
    }
  }
  add_places(snapshot, waits, verdict);
  return verdict;
}

std::optional<Proof> find_proof(const AttemptSnapshot& snapshot, const Waits& waits) {
  std::optional<Proof> best;
  for (const auto rule : {shared_gpu, impossible_world, mismatched_calls, needed_rank_gone,
                          circular_wait, crossed_groups}) {
    if (keep_best(snapshot, best, rule(snapshot, waits))) break;
  }
  return best;
}

std::string why_it_may_go_on(const AttemptSnapshot& snapshot, const RankView& view) {
  const auto& way_out = view.probe->way_out;
  if (view.probe->revivable) return "torchrun may restart its ranks";
  const std::string rank = naming({view.rank});
  const auto otherwise = view.has_unknown_parent ? WayOutKind::Parent : WayOutKind::NotBlocked;
  switch (way_out ? way_out->kind : otherwise) {
    case WayOutKind::Handler:
      return rank + " may catch the error" + aside(snapshot, way_out->place);
    case WayOutKind::Recovery: return "NCCL is set to give up a call that times out";
    case WayOutKind::Thread: return "another thread of " + rank + " may abort the call";
    case WayOutKind::Parent:
      return rank + " is a child process, and its parent may go on without it";
    default: return rank + " may not be blocked";
  }
}

// It is called a stall for as long as the script may be doing this on purpose.
Verdict as_warning(const AttemptSnapshot& snapshot, const Proof& suspicion, Verdict verdict) {
  verdict.reason = Reason::RankStalled;
  verdict.message +=
      formatted(" muster lets the job run, since {}.",
                why_it_may_go_on(snapshot, snapshot.ranks[suspicion.waiters.front()]));
  verdict.evidence.clear();
  return verdict;
}

// Under `onHang: warn`, what would end the job takes the place of the stall's warning.
void spare_the_job(HangDetector::Findings& findings) {
  auto verdict = std::exchange(findings.timed_out, {});
  if (findings.proven) verdict = std::exchange(findings.proven, {});
  if (!verdict) return;
  verdict->message += " The job runs on, since `onHang` is warn.";
  verdict->evidence.clear();
  findings.passing = {std::move(*verdict)};
}

}  // namespace

HangDetector::Findings HangDetector::look(AttemptSnapshot snapshot, Instant time) {
  const Duration passed = std::min(time - looked_at_.value_or(time), kLongestGap);
  looked_at_ = time;
  if (tracks_.size() != snapshot.ranks.size()) start_over();
  keep_time(snapshot, passed);
  usual_pauses_.learn_from_ended(snapshot);
  const Waits waits(snapshot);
  const auto proof = find_proof(snapshot, waits);
  const bool is_certain = proof && proof->is_certain(snapshot);
  Findings findings;
  if (stands(snapshot, is_certain ? &*proof : nullptr, passed))
    findings.proven = deepest_cause(snapshot, waits, proof->verdict);
  warn_of_stall(snapshot,
                watch_stalls(snapshot, waits, proof && !is_certain ? &*proof : nullptr, findings),
                passed);
  if (warned_stall_) findings.passing.push_back(*warned_stall_);
  if (findings.proven) (last_stall_ = findings.proven)->evidence.clear();
  if (snapshot.spec.failure_policy.on_hang == HangAction::Warn) spare_the_job(findings);

  findings.places =
      places_of(snapshot, waits, warned_stall_ ? warned_stall_->culprits : std::vector<int>{});

  // Its line and its figures wander, and the first are as good as any.
  auto slow = straggler(snapshot);
  if (!slow || !straggler_ || slow->culprits != straggler_->culprits) straggler_ = std::move(slow);
  if (straggler_) findings.passing.push_back(*straggler_);
  if (auto gap = unobserved_ranks(snapshot)) findings.lasting.push_back(std::move(*gap));
  if (auto port = foreign_port(snapshot)) findings.lasting.push_back(std::move(*port));
  for (std::size_t rule = 0; rule < kSilentFaults.size(); ++rule) {
    auto fault = found_faults_.contains(rule) ? std::nullopt : kSilentFaults[rule](snapshot);
    if (!fault) continue;
    found_faults_.insert(rule);
    findings.lasting.push_back(std::move(*fault));
  }
  auto copies = independent_copies(snapshot);
  alone_for_ = copies ? alone_for_ + passed : 0s;
  // Ranks that have a world may be averaging their weights once in a long while.
  const int patience = snapshot.ranks.front().member != nullptr ? 6 : 1;
  if (copies && alone_for_ >= patience * snapshot.spec.failure_policy.stall_warning)
    findings.passing.push_back(std::move(*copies));
  return findings;
}

std::vector<Verdict> HangDetector::last_look(const AttemptSnapshot& snapshot) {
  std::vector<Verdict> warnings;
  for (const auto rule : {unobserved_ranks, foreign_port, independent_copies, straggler}) {
    if (auto warning = rule(snapshot)) warnings.push_back(std::move(*warning));
  }
  for (const auto rule : kSilentFaults) {
    if (auto warning = rule(snapshot)) warnings.push_back(std::move(*warning));
  }
  return warnings;
}

// The script has started ranks of its own, or they have gone. Their stall may yet explain its end.
void HangDetector::start_over() {
  tracks_.clear();
  trial_.reset();
  warned_stall_.reset();
  straggler_.reset();
  usual_pauses_ = {};
}

void HangDetector::keep_time(AttemptSnapshot& snapshot, Duration passed) {
  tracks_.resize(snapshot.ranks.size());
  for (RankView& view : snapshot.ranks) {
    auto& [pulse, timers] = tracks_[view.rank];
    const bool has_moved = std::exchange(pulse, pulse_of(view)) != pulse;
    const Activity activity = view.activity();
    const bool is_held = activity == Activity::Stopped || activity == Activity::Uninterruptible;
    // It may poll a file for its lock or its key.
    const bool is_at_work =
        (activity == Activity::Computing || activity == Activity::InIo) && !may_wait_for_peer(view);
    timers.still = has_moved ? 0s : timers.still + passed;
    timers.held = is_held && !has_moved ? timers.held + passed : 0s;
    timers.idle = is_at_work || has_moved ? 0s : timers.idle + passed;
    view.timers = timers;
  }
}

bool HangDetector::stands(const AttemptSnapshot& snapshot, const Proof* proof, Duration passed) {
  if (proof == nullptr || (trial_ && trial_->reason != proof->verdict.reason)) trial_.reset();
  if (proof == nullptr) return false;
  if (trial_) trial_->age += passed;
  if (!trial_) trial_ = Trial{proof->verdict.reason};

  // Ranks that are doubled may go on training for a while; any other that moves was not stuck.
  const bool may_move = proof->verdict.reason == Reason::WorldMismatch;
  bool all_spoke_again = true;
  for (const int rank : proof->witnesses) {
    const RankView& view = snapshot.ranks[rank];
    if (!view.is_heard()) continue;
    const std::pair now(pulse_of(view), view.probe->beat);
    auto& then = trial_->witnesses.try_emplace(rank, now).first->second;
    if (then.first != now.first && !may_move) {
      trial_.reset();
      return false;
    }
    all_spoke_again &= now.second != then.second;
  }
  const bool is_due = trial_->age >= (proof->awaits_others ? kTimeForOthers : kTimeToConfirm);
  return is_due && all_spoke_again && !trial_->witnesses.empty();
}

std::optional<Verdict> HangDetector::watch_stalls(const AttemptSnapshot& snapshot,
                                                  const Waits& waits, const Proof* suspicion,
                                                  Findings& findings) {
  const Duration timeout = stall_timeout(snapshot);
  const auto has_moved = [&](int rank) {
    return rank < snapshot.size() && snapshot.ranks[rank].timers.still == 0s;
  };
  const bool is_of_gone_ranks = last_stall_of_ != snapshot.size() && !snapshot.inner;
  if (last_stall_ && !is_of_gone_ranks && std::ranges::any_of(last_stall_->culprits, has_moved))
    last_stall_.reset();

  std::optional<Verdict> due;
  const auto weigh = [&](Stall stall, Verdict warning) {
    const bool is_long = stall.lasted >= snapshot.spec.failure_policy.stall_warning;
    const Duration usual = is_long ? usual_pauses_.see(stall) : 0s;
    if (!due && is_long && stall.lasted >= kTimesUsualPause * usual) {
      if (usual > 0s)
        warning.message +=
            formatted(" Such a pause has taken {} at most before.",
                      format_duration(std::chrono::ceil<std::chrono::seconds>(usual)));
      due = std::move(warning);
      findings.stalled_for = stall.lasted;
    }
    if (findings.timed_out || stall.without_hope < timeout) return;
    findings.timed_out = std::move(stall.verdict);
    findings.timed_out->message +=
        formatted(" That lasted {}, the job's `stallTimeout`.", format_duration(timeout));
    findings.timed_out->hint += " If it only needed longer, raise `failurePolicy.stallTimeout`.";
    add_places(snapshot, waits, *findings.timed_out);
  };
  if (suspicion != nullptr) {
    last_stall_ = deepest_cause(snapshot, waits, suspicion->verdict);
    last_stall_->evidence.clear();
    const Duration lasted = shortest(snapshot, suspicion->waiters, &StallTimers::still);
    weigh({*last_stall_, lasted, lasted}, as_warning(snapshot, *suspicion, *last_stall_));
  }
  bool someone_waits = false;
  for (const auto rule :
       {odd_world, awaited_rank, stuck_teardown, stuck_exit, held_process, stopped_steps}) {
    auto stall = rule == stopped_steps && someone_waits ? std::nullopt : rule(snapshot, waits);
    if (!stall) continue;
    if (stall->has_victims && suspicion == nullptr) last_stall_ = stall->verdict;
    someone_waits |= rule == awaited_rank;
    weigh(*stall, stall->verdict);
  }
  if (!last_stall_ || snapshot.inner) last_stall_of_ = snapshot.size();
  return due;
}

void HangDetector::warn_of_stall(const AttemptSnapshot& snapshot, std::optional<Verdict> due,
                                 Duration passed) {
  const Duration warn_after = snapshot.spec.failure_policy.stall_warning;
  // A culprit that moves on from line to line is named at a new one only if it stays there too.
  const bool is_same_stall = due && warned_stall_ && due->culprits == warned_stall_->culprits &&
                             due->reason == warned_stall_->reason;
  const bool stays = is_same_stall && std::exchange(next_location_, due->location) == due->location;
  at_next_location_ = stays ? at_next_location_ + passed : 0s;
  const bool has_new_line = is_same_stall && due->location != warned_stall_->location &&
                            (at_next_location_ >= warn_after || warned_stall_->location.empty());
  if (!is_same_stall || has_new_line) warned_stall_ = std::move(due);
}

}  // namespace muster
