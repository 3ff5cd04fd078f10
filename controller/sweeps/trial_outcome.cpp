#include "controller/sweeps/trial_outcome.h"

#include <algorithm>

#include "jobspec/plan/search_space.h"

namespace muster {
namespace {

constexpr int kFailuresThatStop = 3;
// A corner of the space may well be too large or too hot, and a grid starts in a corner.
constexpr int kFailuresOfValuesThatStop = 10;

void fail(Trial& trial, Verdict verdict) {
  // A sweep's status holds thousands of these.
  verdict.evidence.clear();
  verdict.culprits.resize(std::min<std::size_t>(verdict.culprits.size(), 8));
  for (std::string* text : {&verdict.message, &verdict.hint}) *text = shorten(*text, 300);
  for (std::string* text : {&verdict.location, &verdict.source}) *text = shorten(*text, 120);
  trial.phase = TrialPhase::Failed;
  trial.verdict = std::move(verdict);
}

Verdict diverged(const Trial& trial, const Objective& objective) {
  return {.reason = Reason::Diverged,
          .culprits = {0},
          .message = formatted("{} became NaN or infinite after {}.", objective.metric,
                               counted(trial.reports, "report")),
          .hint = "If many trials do, lower the learning rate's range, or clip the gradients."};
}

Verdict no_objective(const JobStatus& job, const Objective& objective) {
  Strings names;
  for (const auto& [name, value] : job.metrics) names.push_back(name);
  const auto meant = closest(objective.metric, names);
  return {
      .reason = Reason::NoObjective,
      .culprits = {0},
      .message = formatted("Rank 0 never reported {}{}.", objective.metric,
                           names.empty() ? "" : ", but only " + shorten(join(names, ", "), 150)),
      .hint = meant && *meant != objective.metric
                  ? formatted("Did you mean `{}` in `objective.metric`?", *meant)
                  : formatted("Print `{}=0.31`, call `muster.report`, or set `objective.pattern`.",
                              objective.metric)};
}

// Slurm gives the same reason to a step whose allocation has run out.
bool ran_out_of_own_time(const JobStatus& job, const JobSpec& spec) {
  return job.verdict && job.verdict->reason == Reason::TimeLimit && spec.time_limit &&
         job.completion_time.value_or(Timestamp()) - job.submit_time.value_or(Timestamp()) >=
             *spec.time_limit;
}

bool lost_its_nodes(const JobStatus& job) {
  const Reason reason = job.verdict ? job.verdict->reason : Reason::Unknown;
  return reason == Reason::NodeLost || reason == Reason::Preempted || reason == Reason::TimeLimit;
}

void try_again(Trial& trial, const std::string& sweep_id, const std::string& why) {
  trial.id = trial_id(sweep_id, trial.number, ++trial.tries);
  trial.phase = TrialPhase::Pending;
  trial.message = shorten(why, 200) + " It is tried again.";
  trial.stop.reset();
  trial.start_time.reset();
}

void take_loss(Trial& trial, const JobStatus& job, const SweepSpec& spec,
               const std::string& sweep_id) {
  const Verdict cause =
      job.verdict.value_or(Verdict{.reason = Reason::NodeLost, .message = job.message});
  trial.disruptions += job.disruptions + 1;
  if (const auto refusal = too_many_disruptions(spec.job, trial.disruptions, cause))
    return fail(trial, *refusal->verdict);
  try_again(trial, sweep_id, cause.message);
}

void end_as_asked(Trial& trial, const SweepSpec& spec) {
  switch (trial.stop.value_or(StopCause::SweepEnded)) {
    case StopCause::Outranked:
      trial.phase = TrialPhase::Stopped;
      trial.message = formatted("Stopped early, after {}.", counted(trial.reports, "report"));
      break;
    case StopCause::MaxReports:
      trial.phase = TrialPhase::Succeeded;
      trial.message = "Ended beyond `maxReports`.";
      break;
    case StopCause::TimeLimit:
      trial.phase = TrialPhase::Stopped;
      trial.message = "Stopped at the sweep's time limit.";
      break;
    case StopCause::Diverged:
      fail(trial, diverged(trial, spec.objective.value_or(Objective{})));
      break;
    default: trial.phase = TrialPhase::Cancelled;
  }
}

std::string signature_of(const Verdict& verdict) {
  std::string cause = verdict.location.empty() ? verdict.message : verdict.location;
  std::erase_if(cause, [&](char c) { return verdict.location.empty() && c >= '0' && c <= '9'; });
  return name_of(verdict.reason) + cause;
}

}  // namespace

void conclude(Trial& trial, const TrialObservation& seen, const SweepSpec& spec,
              const std::string& sweep_id, Timestamp time) {
  JobStatus gone;
  gone.phase = Phase::Cancelled;
  gone.message = "Its job was deleted.";
  const JobStatus& job = seen.job ? *seen.job : gone;
  const bool is_lost = !seen.job || seen.was_interrupted ||
                       (lost_its_nodes(job) && !ran_out_of_own_time(job, spec.job));
  trial.message.clear();
  if (spec.objective && job.score && job.score->diverged) {
    fail(trial, diverged(trial, *spec.objective));
  } else if (spec.objective && job.score && !job.score->unreadable.empty()) {
    fail(trial, unreadable_metric(spec.objective->metric, job.score->unreadable));
  } else if (job.phase == Phase::Succeeded) {
    trial.phase = TrialPhase::Succeeded;
    trial.stop.reset();  // It was done before it could be stopped.
    if (spec.objective && !trial.objective) fail(trial, no_objective(job, *spec.objective));
  } else if (ran_out_of_own_time(job, spec.job)) {
    trial.phase = TrialPhase::Stopped;
    trial.message = "Stopped at its time limit.";
  } else if (trial.stop == StopCause::Paused) {
    try_again(trial, sweep_id, "The sweep was interrupted.");
  } else if (is_lost && !trial.stop) {
    take_loss(trial, job, spec, sweep_id);
  } else if (is_lost || job.phase == Phase::Cancelled) {
    end_as_asked(trial, spec);
  } else {
    fail(trial, job.verdict.value_or(Verdict{.message = job.message}));
  }
  if (job.score) trial.score_so_far = job.score;
  if (!trial.has_ended()) return;
  trial.score_so_far.reset();
  trial.saved = seen.saved;
  trial.completion_time = job.completion_time.value_or(time);
}

int alike_first_failures(const std::vector<Trial>& trials) {
  if (trials.empty() || !trials[0].verdict) return 0;
  const Verdict& first = *trials[0].verdict;
  const bool is_of_values = first.reason == Reason::Diverged || first.reason == Reason::OutOfMemory;
  const int count = is_of_values ? kFailuresOfValuesThatStop : kFailuresThatStop;
  if (std::ssize(trials) < count) return 0;
  int furthest = 0;
  for (int i = 0; i < count; ++i) {
    if (!trials[i].verdict || signature_of(*trials[i].verdict) != signature_of(first)) return 0;
    furthest = std::max(furthest, trials[i].reports);
  }
  const auto is_well = [&](const Trial& it) {
    return it.phase == TrialPhase::Succeeded || it.phase == TrialPhase::Stopped ||
           (it.phase != TrialPhase::Failed && it.reports > furthest);
  };
  return std::ranges::any_of(trials, is_well) ? 0 : count;
}

const Trial* last_of_failed_launches(const std::vector<Trial>& trials) {
  const Trial* last = nullptr;
  int in_a_row = 0;
  for (const Trial& trial : trials) {
    if (!trial.has_ended()) continue;
    in_a_row = trial.verdict && trial.verdict->reason == Reason::LaunchFailed ? in_a_row + 1 : 0;
    last = &trial;
  }
  return in_a_row >= kFailuresThatStop ? last : nullptr;
}

}  // namespace muster
