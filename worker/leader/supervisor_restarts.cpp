// The part of the Supervisor that leads from a failed attempt to the next.
#include <algorithm>

#include "worker/leader/supervisor.h"

namespace muster {

FailedAttempt Supervisor::sum_up(const Verdict& verdict) const {
  const bool ranks_failed = !finding_ && !failures_.empty() && verdict.reason != Reason::NodeLost;
  const std::vector<EndedProcess> ended = ranks_failed ? ended_processes() : failures_;
  const ProcessReport* culprit = ranks_failed ? &first_culprit(ended).report : nullptr;
  const int rank = verdict.culprits.empty() ? 0 : verdict.culprits.front();
  const Scene now = scene();

  FailedAttempt failure = FailedAttempt::of(verdict, culprit, now.ranks.at(rank).steps);
  failure.lasted = stop_began_ - attempt_began_at_;
  // A replacement that never answers says nothing against an agent that has run before.
  if (culprit == nullptr && attempt_ > 0 && has_lost_a_node()) failure.bad_command = false;
  for (const NodeReport* report : current_reports()) {
    if (report == nullptr) continue;
    failure.saved |= report->wrote_checkpoint;
    for (const Sighting& seen : report->sightings) failure.saved |= seen.saves > 0;
  }
  return failure;
}

// Returns whether there is to be another attempt. If not, the launch has ended.
bool Supervisor::plan_restart(Verdict verdict, Moment time) {
  const FailedAttempt failure = sum_up(verdict);
  const bool had_begun = attempt_ > 0 && !status_.attempts.back().end_time;
  if (had_begun && failure.step > 0) status_.attempts.back().step = failure.step;
  const RestartRuling ruling = restart_policy_.rule_on(spec_.failure_policy, failure, status_);
  if (!ruling.restarts) {
    Ending ending = Ending::failure(std::move(verdict));
    ending.not_restarted = ruling.why_not;
    if (!ruling.used_up && !ruling.why_not.empty()) ending.message += " " + ruling.why_not;
    end(std::move(ending));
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

  restart_ = {.counts = ruling.counts, .at = time.steady + ruling.pause};
  const int nth = status_.restarts - status_.uncounted_restarts.value_or(0) + 1;
  const std::string which =
      ruling.counts ? formatted("Restart {} of {}", nth, spec_.failure_policy.max_restarts)
                    : "A restart that a rule does not count";
  const std::string pause =
      ruling.pause > 0s ? ", after a pause of " + format_duration(ruling.pause) : "";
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
  return ending_ && ending_->verdict && has_lost_a_node() && !was_signalled() && !cancellation_ &&
         !is_out_of_time(time);
}

void Supervisor::prefer_lost_node(Moment time) {
  if (!lacks_only_a_node(time) || cause_ || attempt_ == 0) return;
  const Verdict failure = *ending_->verdict;
  if (failure.reason == Reason::NodeLost ||
      !restart_policy_.rule_on(spec_.failure_policy, sum_up(failure), status_).restarts)
    return;
  const auto lost = std::ranges::find_if(nodes_, &Node::lost);
  Verdict loss = lost_node(static_cast<int>(lost - nodes_.begin()), "was lost after a failure");
  loss.message += " " + failure.message;
  loss.evidence = failure.evidence;
  ending_ = Ending::failure(std::move(loss));
}

bool Supervisor::restart_on_new_agents(Moment time) {
  if (!lacks_only_a_node(time)) return false;
  count_restart();  // Or agents that always die in the roll call would be replaced for ever.
  if (!plan_restart(*ending_->verdict, time)) return false;
  failures_.clear();
  ending_.reset();
  cause_.reset();
  nodes_.assign(spec_.nodes, {});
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
