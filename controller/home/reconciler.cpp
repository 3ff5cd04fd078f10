#include "controller/home/reconciler.h"

namespace muster {
namespace {

Outcome unrecorded_outcome(const JobFacts& facts) {
  if (facts.cancel_requested) return {Phase::Cancelled, "Cancelled on request."};
  if (facts.report && facts.report->outlook && is_final(facts.report->outlook->phase)) {
    return *facts.report->outlook;
  }
  if (facts.observation.outcome) return *facts.observation.outcome;
  if (facts.report) {
    return Outcome::failure(
        {.reason = Reason::NodeLost,
         .message = "The job's leader is gone, and did not record how the job ended.",
         .hint =
             "Did the machine restart or run out of memory, or did someone kill muster-agent?"});
  }
  if (!facts.handed_over) {
    return Outcome::failure(
        {.reason = Reason::LaunchFailed,
         .message = "muster was killed while it submitted the job, which never started.",
         .hint = "Submit it again."});
  }
  return Outcome::failure({.reason = Reason::LaunchFailed,
                           .message = "The job's leader ended before it could report anything.",
                           .hint = "What it printed is in muster.log, under the job's directory."});
}

}  // namespace

Reconciled reconcile(const JobFacts& facts, Timestamp time) {
  using enum Observation::State;
  Reconciled result{facts.report ? facts.report->status : JobStatus{}};
  JobStatus& status = result.status;
  if (is_final(status.phase)) return result;
  // Nothing is known to have run since the leader's last word.
  auto& account = status.time_spent;
  if (account && !facts.is_watched && facts.observation.state == Gone) account->current.reset();
  if (account && facts.observation.state == Suspended) account->current = TimeUse::Queued;
  switch (facts.observation.state) {
    case Gone:
      status.end(unrecorded_outcome(facts), time);
      result.record_outcome = true;
      break;
    case Queued:
      if (facts.report) status = facts.report->status_after_requeue(time);
      status.enter(Phase::Pending, facts.observation.message, time);
      if (facts.report)
        status.message += " Its last launch ended: " + facts.report->cause_of_requeue().message;
      break;
    case Suspended: status.enter(Phase::Suspended, facts.observation.message, time); break;
    case Unknown:
      status.message = trim(status.message + " " + facts.observation.message);
      if (!facts.observation.is_out_of_touch) break;
      status.conditions.push_back(
          {kOutOfTouch, "True", name_of(Reason::Unreachable), facts.observation.message, time});
      break;
    case Active:
      if (facts.report) break;
      status.message = facts.observation.message.empty() ? "Waiting for its leader to start."
                                                         : facts.observation.message;
      break;
  }
  return result;
}

}  // namespace muster
