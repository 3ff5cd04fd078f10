// The part of the Supervisor that leads from a failed attempt to the next.
#include <algorithm>

#include "worker/leader/supervisor.h"

namespace muster {

FailedAttempt Supervisor::sum_up(const Verdict& verdict) const {
  const bool ranks_failed = !finding_ && !failures_.empty() && verdict.reason != Reason::NodeLost;
  const std::vector<EndedProcess> ended = ranks_failed ? ended_processes() : failures_;
  const ProcessReport* culprit = ranks_failed ? &first_culprit(ended).report : nullptr;
  const int rank = verdict.culprits.empty() ? 0 : verdict.culprits.front();
  const AttemptSnapshot now = snapshot();

  // A script's own ranks may have gone since.
  const std::int64_t steps = now.ranks.at(std::min(rank, now.size() - 1)).steps;
  FailedAttempt failure = FailedAttempt::of(verdict, culprit, steps);
  failure.lasted = stop_began_ - attempt_began_at_;
  // A replacement that never answers says nothing against an agent that has run before.
  if (culprit == nullptr && attempt_ > 0 && has_lost_a_node()) failure.bad_command = false;
  for (const NodeReport* report : current_reports()) {
    if (report == nullptr) continue;
    failure.saved |= report->wrote_checkpoint;
    for (const ProcessSnapshot& seen : report->snapshots) failure.saved |= seen.saves > 0;
  }
  return failure;
}

void Supervisor::follow_failure(bool is_clean, Moment time) {
  Verdict verdict = judge_attempt();
  if (is_clean && awaits_checks(verdict, time)) return;
  if (!finding_ && !awaits_approval_) keep_evidence(verdict);
  book_failure(time);
  status_.places.clear();
  blame_machines(verdict, time);
  const auto is_gone = [](const Node* node) { return node->lost || node->report.signal != 0; };
  const bool nodes_willing = std::ranges::none_of(roster_.members(), is_gone) || can_regroup();
  if (!is_clean || !nodes_willing || is_out_of_time(time)) {
    Outcome outcome = Outcome::failure(std::move(verdict));
    if (spec_.failure_policy.allows_restarts()) {
      outcome.not_restarted =
          formatted("It was not restarted: {}.",
                    !is_clean        ? "some of its processes cannot be killed"
                    : !nodes_willing ? "one of its nodes was lost or told to stop"
                                     : "its time limit has passed");
    }
    return end(std::move(outcome));
  }
  // A scheduler's SIGTERM looks like a failure, and must not spend a restart.
  awaits_approval_ = launch_.asks_before_restart &&
                     (spec_.failure_policy.allows_restarts() || has_bad_node()) && !cancellation_ &&
                     !std::exchange(restart_allowed_, false);
  if (awaits_approval_) return;
  if (has_bad_node() && may_replace_nodes(verdict, time)) {
    if (can_regroup()) return regroup(verdict, time);
    if (launch_.can_move) return end(Outcome::disruption(std::move(verdict)));
  }
  if (!plan_restart(std::move(verdict), time)) return;
  stage_ = Stage::Pausing;
  await_restart(time);
}

bool Supervisor::may_replace_nodes(const Verdict& verdict, Moment time) const {
  return !cancellation_ && !ranks_excused_ && !is_out_of_time(time) &&
         status_.restarts < kMostRestarts &&
         !rule_says_to_fail(spec_.failure_policy, verdict.reason);
}

// A node's fault is not the job's, so this spends none of its restarts.
void Supervisor::regroup(const Verdict& verdict, Moment time) {
  Attempt& attempt = status_.attempts.back();
  if (const auto step = status().step) attempt.step = status_.step = step;
  attempt.end_time = time.wall;
  attempt.verdict = verdict;
  events_.push_back(Event::warning(verdict, time.wall));
  restart_ = {.counts = false, .at = time.steady};
  const auto usable = std::ranges::count_if(roster_.all(), &Node::is_usable);
  announce_restart(verdict,
                   usable >= topology_.node_count() ? "Restarting with a spare node"
                                                    : "Restarting on " + counted(usable, "node"),
                   time);
  cause_.reset();
  stage_ = Stage::Pausing;
  await_restart(time);
}

void Supervisor::announce_restart(const Verdict& verdict, const std::string& which, Moment time) {
  const bool had_begun = attempt_ > 0 && status_.attempts.back().end_time == time.wall;
  const std::optional<TimeUse> use = account().current;
  enter(Phase::Restarting, formatted("{}: {}", which, verdict.message), time);
  const Instant failed_at =
      failures_.empty() ? stop_began_ : std::min(first_failure_at_, stop_began_);
  if (had_begun && use) account().rebook(time.steady - failed_at, *use, TimeUse::Restarting);
}

// Returns whether there is to be another attempt. If not, the launch has ended.
bool Supervisor::plan_restart(Verdict verdict, Moment time) {
  const FailedAttempt failure = sum_up(verdict);
  const bool had_begun = attempt_ > 0 && !status_.attempts.back().end_time;
  if (had_begun && failure.step > 0)
    status_.attempts.back().step = first_step() > 0 ? status().step : failure.step;
  const RestartDecision decision = restart_policy_.decide(spec_.failure_policy, failure, status_);
  if (!decision.restarts) {
    Outcome outcome = Outcome::failure(std::move(verdict));
    outcome.not_restarted = decision.why_not;
    if (!decision.used_up && !decision.why_not.empty()) outcome.message += " " + decision.why_not;
    end(std::move(outcome));
    return false;
  }
  if (had_begun) {
    status_.attempts.back().end_time = time.wall;
    status_.attempts.back().verdict = verdict;
  }
  events_.push_back(Event::warning(verdict, time.wall));
  if (cancellation_) {
    end(*cancellation_);
    return false;
  }

  restart_ = {.counts = decision.counts, .at = time.steady + decision.pause};
  const int nth = status_.restarts - status_.uncounted_restarts.value_or(0) + 1;
  const std::string which =
      decision.counts ? formatted("Restart {} of {}", nth, spec_.failure_policy.max_restarts)
                      : "A restart that a rule does not count";
  const std::string pause =
      decision.pause > 0s ? ", after a pause of " + format_duration(decision.pause) : "";
  announce_restart(verdict, which + pause, time);
  return true;
}

void Supervisor::await_restart(Moment time) {
  if (restart_ && time.steady < restart_->at) return;
  if (!place_ranks(time)) return;
  count_restart();
  begin_attempt(time);
}

void Supervisor::count_restart() {
  const auto restart = std::exchange(restart_, {});
  if (!restart) return;
  ++status_.restarts;
  if (!restart->counts) status_.uncounted_restarts = status_.uncounted_restarts.value_or(0) + 1;
}

// A signal to an agent is someone's wish that the job end.
bool Supervisor::lacks_only_a_node(Moment time) const {
  return outcome_ && outcome_->verdict && has_lost_a_node() && !was_signalled() && !cancellation_ &&
         !is_out_of_time(time);
}

void Supervisor::prefer_lost_node(Moment time) {
  if (!lacks_only_a_node(time) || cause_ || attempt_ == 0) return;
  const Verdict failure = *outcome_->verdict;
  if (failure.reason == Reason::NodeLost ||
      !restart_policy_.decide(spec_.failure_policy, sum_up(failure), status_).restarts)
    return;
  const auto lost =
      std::ranges::find_if(roster_.members(), [](const Node* it) { return it->lost; });
  Verdict loss = lost_node(**lost, "was lost after a failure");
  loss.message += " " + failure.message;
  loss.evidence = failure.evidence;
  outcome_ = Outcome::failure(std::move(loss));
}

bool Supervisor::restart_on_new_agents(Moment time) {
  if (!lacks_only_a_node(time)) return false;
  count_restart();  // Or agents that always die in the roll call would be replaced for ever.
  if (!plan_restart(*outcome_->verdict, time)) return false;
  failures_.clear();
  outcome_.reset();
  cause_.reset();
  roster_ = new_roster();
  checks_ = {};
  pardonable_.clear();
  if (topology_.node_count() != spec_.nodes) {
    topology_ = Topology::requested(spec_);
    are_ranks_placed_ = false;
  }
  must_place_ranks_ = true;
  enough_since_.reset();
  roll_call_began_ = attempt_began_at_ = stop_began_ = time.steady;
  stage_ = Stage::RollCall;
  ++version_;
  return true;
}

void Supervisor::note_warmth(const NodeReport& report, Moment time) {
  Attempt& attempt = status_.attempts.back();
  if (!report.warm || attempt.warm == false) return;
  attempt.warm = report.warm;
  attempt.why_cold = report.why_cold;
  if (!*report.warm) events_.push_back(Event::normal("ColdStart", report.why_cold, time.wall));
}

}  // namespace muster
