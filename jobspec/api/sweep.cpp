#include "jobspec/api/sweep.h"

#include <algorithm>

namespace muster {

MUSTER_ENUM_NAMES(SearchMethod, "random", "grid");

std::vector<int> Asha::rungs() const {
  std::vector<int> numbers;
  for (std::int64_t reports = min_reports; reports < max_reports; reports *= reduction_factor)
    numbers.push_back(static_cast<int>(reports));
  return numbers;
}

bool SweepSpec::shares_an_allocation() const {
  return job.backend.capabilities().has_allocations && !(allocation && allocation->per_trial);
}

void SweepStatus::enter(Phase next, std::string why, Timestamp time) {
  phase = next;
  message = std::move(why);
  if (is_final(next)) completion_time = time;
  keep_conditions(conditions, next, verdict, message, time);
}

std::vector<const Trial*> leaderboard(const SweepSpec& spec, const SweepStatus& status) {
  std::vector<const Trial*> order;
  order.reserve(status.trials.size());
  for (const Trial& trial : status.trials) order.push_back(&trial);
  std::stable_sort(order.begin(), order.end(), [&](const Trial* a, const Trial* b) {
    if (!a->is_ranked() || !spec.objective) return false;
    return !b->is_ranked() || spec.objective->prefers(*a->objective, *b->objective);
  });
  return order;
}

Type Dimension::describe() {
  using S = Dimension;
  return record<S>(
      "Dimension", "The values of one param. Exactly one of the first four is set.",
      {field("choice", &S::choice, "One of these."),
       field("uniform", &S::uniform, "A number between these two."),
       field("logUniform", &S::log_uniform, "The same, with each power of ten as likely."),
       field("int", &S::whole, "A whole number from the first to the second, both included."),
       field("log", &S::log, "With `int` or `uniform`: each power of ten is as likely.")});
}

Type Search::describe() {
  using S = Search;
  return record<S>(
      "Search", "Which values are tried, and how many at once.",
      {field("method", &S::method, "`grid` tries every combination of `choice` and `int`."),
       field("trials", &S::trials, "How many. `random` needs it; a `grid` is cut short by it.")
           .between(1, kMostTrials),
       field("parallel", &S::parallel,
             "The most trials at once. By default, as many as fit on this machine or in the "
             "allocation that `muster run` is in, and elsewhere 1.")
           .between(1, 1024),
       field("seed", &S::seed, "With the same seed, trial N gets the same values everywhere.")});
}

Type Asha::describe() {
  using S = Asha;
  return record<S>(
      "Asha", "Asynchronous successive halving.",
      {field("minReports", &S::min_reports, "Reports of the objective before the first comparison.")
           .between(1, 1e9),
       field("maxReports", &S::max_reports, "A trial that goes beyond this many is ended.")
           .between(1, 1e9)
           .required(),
       field("reductionFactor", &S::reduction_factor,
             "One trial in this many goes on, for this many times as long.")
           .between(2, 100)});
}

Type EarlyStopping::describe() {
  return record<EarlyStopping>("EarlyStopping", "How trials that are behind are stopped.",
                               {field("asha", &EarlyStopping::asha, "The one method.").required()});
}

Type SweepAllocation::describe() {
  using S = SweepAllocation;
  return record<S>(
      "Allocation", "What a sweep asks Slurm for.",
      {field("perTrial", &S::per_trial, "Submit each trial as a Slurm job of its own."),
       field("nodes", &S::nodes,
             "The nodes of the one allocation. By default, the fewest that hold `parallel` trials.")
           .between(1, 4096)});
}

Type SweepSpec::describe() {
  using S = SweepSpec;
  return record<S>(
      "SweepSpec", "What is searched, and how.",
      {field("objective", &S::objective, "Without one, every trial runs out and none is best."),
       field("timeLimit", &S::time_limit, "For the whole sweep, from its first trial's start."),
       field("search", &S::search, "Which values are tried, and how many at once."),
       field("space", &S::space, "By name, the params that differ between trials.").required(),
       field("earlyStopping", &S::early_stopping, "Stops trials that are behind."),
       field("keepBest", &S::keep_best,
             "Delete the checkpoint folders of all but this many trials.")
           .between(1, kMostTrials),
       field("allocation", &S::allocation, "For the `slurm` backend."),
       field("job", &S::job, "Each trial's job. Its `timeLimit` is for one trial.").required()});
}

Type Trial::describe() {
  using S = Trial;
  return record<S>(
      "Trial", "One set of values, and the job that runs it.",
      {field("number", &S::number, "From 1.").between(1, kMostTrials).required(),
       field("id", &S::id, "Its job, for `muster status`, `logs` and `why`.").required(),
       field("params", &S::params, "Its values from `space`.").kept_empty(),
       field("phase", &S::phase, "`Stopped` is early or at a time limit, and keeps its score.")
           .required(),
       field("objective", &S::objective, "Its score so far."),
       field("reports", &S::reports, "How often it has reported the objective."),
       field("atRungs", &S::at_rungs, "Its score at each comparison."),
       field("message", &S::message, "Why it waits, or was stopped."),
       field("verdict", &S::verdict, "If it failed. Its job's has the evidence."),
       field("stop", &S::stop, "Why the sweep has asked it to stop."),
       field("tries", &S::tries, "How many jobs it has had.").between(1, 1e9),
       field("disruptions", &S::disruptions, "Launches that it has lost.").between(0, 1e9),
       field("startTime", &S::start_time, "When its job was submitted."),
       field("completionTime", &S::completion_time, "When it ended."),
       field("checkpointDir", &S::checkpoint_dir, "Its own folder, the same for all its tries."),
       field("checkpointsDeleted", &S::checkpoints_deleted,
             "Whether `keepBest` has deleted it. False while that is under way."),
       field("saved", &S::saved,
             "The extensions of what it left there, logs aside, if `keepBest` has looked.")
           .kept_empty(),
       field("scoreSoFar", &S::score_so_far, "Of its last try, while it is tried again.")});
}

Type SweepStatus::describe() {
  using S = SweepStatus;
  return record<S>(
      "SweepStatus", "What muster knows of a sweep.",
      {field("id", &S::id, "The name and a random suffix.").required(),
       field("dir", &S::dir, "The sweep's directory."),
       field("schedulerId", &S::scheduler_id, "The number of its Slurm job."),
       field("phase", &S::phase, "`Suspended` means that `muster resume` is needed.").required(),
       field("message", &S::message, "How far it is, or how it ended.").kept_empty(),
       field("conditions", &S::conditions, "The phase, for tools that wait.").kept_empty(),
       field("submitTime", &S::submit_time, "When it was submitted."),
       field("startTime", &S::start_time, "When its first trial was."),
       field("completionTime", &S::completion_time, "When it ended."),
       field("ended", &S::ended, "Trials that have ended, of all, as in `6/25`."),
       field("best", &S::best, "The trial with the best score that has not failed."),
       field("verdict", &S::verdict, "Only on a sweep that fails."),
       field("trials", &S::trials, "Those that have been started, in order.").kept_empty()});
}

Type Sweep::describe() {
  using S = Sweep;
  return record<S>("Sweep", "A search over a job's `params`.",
                   {field("apiVersion", &S::api_version, "Always `muster.dev/v1`.").required(),
                    field("kind", &S::kind, "Always `Sweep`.").required(),
                    field("metadata", &S::metadata, "Its name, and labels for its trials too."),
                    field("spec", &S::spec, "What is searched, and how.").required(),
                    field("status", &S::status, "Written by muster. A submission's is dropped.")});
}

}  // namespace muster
