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

  FailedAttempt failure = FailedAttempt::of(verdict, culprit, now.ranks.at(rank).steps);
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

// Returns whether there is to be another attempt. If not, the launch has ended.
bool Supervisor::plan_restart(Verdict verdict, Moment time) {
  const FailedAttempt failure = sum_up(verdict);
  const bool had_begun = attempt_ > 0 && !status_.attempts.back().end_time;
  if (had_begun && failure.step > 0) status_.attempts.back().step = failure.step;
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
  const std::optional<TimeUse> use = account().current;
  enter(Phase::Restarting, formatted("{}{}: {}", which, pause, verdict.message), time);
  const Instant failed_at =
      failures_.empty() ? stop_began_ : std::min(first_failure_at_, stop_began_);
  if (had_begun && use) account().rebook(time.steady - failed_at, *use, TimeUse::Restarting);
  return true;
}

void Supervisor::await_restart(Moment time) {
  if (restart_ && time.steady < restart_->at) return;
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
  const auto lost = std::ranges::find_if(nodes_, &Node::lost);
  Verdict loss = lost_node(static_cast<int>(lost - nodes_.begin()), "was lost after a failure");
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
  nodes_.assign(topology_.node_count(), {});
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
