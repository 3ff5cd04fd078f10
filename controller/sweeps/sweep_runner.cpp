#include "controller/sweeps/sweep_runner.h"

#include "common/doc/problem.h"

namespace muster {

TrialPlan SweepRunner::step(TrialHost& host, SweepSnapshot snapshot, SweepStatus& status,
                            bool force) {
  for (const Trial& trial : status.trials) {
    if (trial.has_ended()) continue;
    const auto refusal = refusals_.find(trial.id);
    if (auto seen =
            refusal != refusals_.end() ? failed_trial(refusal->second) : host.observe(trial))
      snapshot.observed[trial.number] = std::move(*seen);
  }
  TrialPlan plan = schedule_trials(snapshot, status, wall_clock());
  host.record(plan);
  refusals_.clear();
  for (const int number : plan.stop) host.stop(status.trials[number - 1], force);
  for (const int number : plan.start) {
    Trial& trial = status.trials[number - 1];
    if (auto refusal = host.start(trial)) refusals_[trial.id] = std::move(*refusal);
  }
  return plan;
}

Verdict refusal_of_trial(const std::exception& error) {
  Verdict verdict{.reason = Reason::LaunchFailed, .message = sentence(error.what())};
  if (const auto* invalid = dynamic_cast<const InvalidDocument*>(&error)) {
    const Problem& first = invalid->problems().at(0);
    verdict.message = sentence(formatted("Its job is not valid: {}: {}", first.field, first.what));
    verdict.hint = sentence(first.fix);
  } else if (const std::string fix = fix_of(error); !fix.empty()) {
    verdict.hint = sentence(fix);
  }
  return verdict;
}

TrialObservation failed_trial(Verdict verdict) {
  TrialObservation seen{JobStatus{}};
  seen.job->end(Outcome::failure(std::move(verdict)), wall_clock());
  return seen;
}

}  // namespace muster
