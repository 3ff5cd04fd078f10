#include <algorithm>

#include "common/sequences.h"
#include "jobspec/api/backend_definition.h"
#include "jobspec/plan/search_space.h"
#include "jobspec/validate/spec_checks.h"
#include "jobspec/validate/validation.h"

namespace muster {
namespace {

// Each choice is tried in the job, up to this many in all.
constexpr int kMostChoicesChecked = 200;
constexpr const char* kMethod = "spec.search.method";

class SweepValidator : Checks {
 public:
  explicit SweepValidator(const Sweep& sweep) : sweep_(sweep), spec_(sweep.spec) {}

  Problems run() {
    if (spec_.space.empty())
      refuse("space", "there is nothing to search",
             "add one such as `lr: {logUniform: [1.0e-5, 0.1]}`");
    for (const auto& [name, dimension] : spec_.space) check_dimension("space." + name, dimension);
    const bool has_values = problems_.empty();
    if (has_values) check_count();
    check_objective();
    check_placement();
    if (has_values) check_jobs();
    append(problems_, validate_name(sweep_.metadata.name));
    return std::move(problems_);
  }

 private:
  template <class Number>
  void check_range(const std::string& field, const std::vector<Number>& range, bool log) {
    if (range.empty()) return;
    if (range.size() != 2 || range[0] > range[1]) {
      refuse(field, "expected two numbers, the lower first", "write it as [low, high]");
    } else if (log && range[0] <= 0) {
      refuse(field, "a logarithmic range cannot reach 0", "start it above 0, as in [1.0e-5, 0.1]");
    }
  }

  void check_dimension(const std::string& field, const Dimension& dimension) {
    const std::vector<bool> given{!dimension.choice.empty(), !dimension.uniform.empty(),
                                  !dimension.log_uniform.empty(), !dimension.whole.empty()};
    if (std::count(given.begin(), given.end(), true) != 1) {
      return refuse(field, "expected exactly one of `choice`, `uniform`, `logUniform` and `int`",
                    "write it as {choice: [4, 8]} or {uniform: [0, 1]}");
    }
    const bool log = dimension.log == true;
    check_range(field + ".uniform", dimension.uniform, log);
    check_range(field + ".logUniform", dimension.log_uniform, true);
    check_range(field + ".int", dimension.whole, log);
    if (log && !dimension.choice.empty())
      refuse(field + ".log", "`choice` has no scale", "remove `log`");
    if (spec_.search.method == SearchMethod::Grid && (given[1] || given[2] || log)) {
      refuse(field, "a grid needs values that can be listed",
             "use `choice` or a plain `int`, or `method: random`", {kMethod});
    }
  }

  void check_count() {
    const int most = spec_.job.backend.capabilities().most_trials;
    if (spec_.search.method == SearchMethod::Random && !spec_.search.trials) {
      refuse("search.trials", "a random search needs a number of trials",
             "set `search: {trials: 20}`, or `search: {method: grid}`", {kMethod});
    } else if (trial_count(spec_) > most) {
      const std::string where =
          most < kMostTrials ? formatted("on {} ", spec_.job.backend.definition().title) : "";
      refuse("search.trials", formatted("a sweep {}has {} trials at most", where, most),
             "set fewer `trials`, or search a smaller grid", {kMethod});
    }
  }

  void check_objective() {
    if (spec_.objective) {
      append(problems_, validate_objective("spec.objective", *spec_.objective));
    } else if (spec_.early_stopping || spec_.keep_best) {
      refuse(spec_.keep_best ? "keepBest" : "earlyStopping", "nothing says which trial is better",
             "add `objective: {metric: val_loss, goal: min}`", {"spec.objective"});
    }
    if (const auto& early = spec_.early_stopping;
        early && early->asha.max_reports <= early->asha.min_reports) {
      refuse("earlyStopping.asha.maxReports", "no trial would ever be compared",
             "make it greater than `minReports`");
    }
    const auto& metrics = spec_.job.metrics;
    if (metrics && (metrics->objective || !metrics->milestones.empty())) {
      refuse("job.metrics", "a sweep sets its trials' `objective` and `milestones`",
             "use the sweep's `objective` and `earlyStopping`");
    }
  }

  void check_placement() {
    const JobSpec& job = spec_.job;
    if (spec_.time_limit && *spec_.time_limit < 1s)
      refuse("timeLimit", "this is too short", "use 1s or more");
    if (job.suspend) refuse("job.suspend", "a trial cannot be suspended", "remove it");
    if (job.ttl_seconds_after_finished) {
      refuse("job.ttlSecondsAfterFinished", "a trial is kept as long as its sweep",
             "remove it, and delete the sweep");
    }
    for (const SpecSection* section : spec_sections()) section->check_sweep(spec_, problems_);
    if (!spec_.allocation || !spec_.allocation->nodes) return;
    if (spec_.allocation->per_trial) {
      refuse("allocation.nodes", "with `perTrial`, each trial has the nodes of `job`", "remove it");
    } else if (*spec_.allocation->nodes % std::max(job.nodes, 1) != 0) {
      refuse("allocation.nodes", formatted("each trial takes {} nodes", job.nodes),
             "use a multiple of that");
    }
  }

  void check_jobs() {
    TrainingJob job = first_job_of(sweep_);
    if (job.spec.metrics) job.spec.metrics->objective.reset();  // They have been checked.
    if (job.spec.metrics) job.spec.metrics->milestones.clear();
    job.spec.suspend.reset();
    job.spec.ttl_seconds_after_finished.reset();
    Problems found = validate(job);
    int checked = 0;
    for (const auto& [name, dimension] : spec_.space) {
      for (const Value& choice : dimension.choice) {
        if (!found.empty() || ++checked > kMostChoicesChecked) break;
        job.spec.params[name] = choice;
        found = validate(job);
      }
    }
    append(problems_, within_job(std::move(found)));
  }

  const Sweep& sweep_;
  const SweepSpec& spec_;
};

}  // namespace

Problems validate(const Sweep& sweep) { return SweepValidator(sweep).run(); }

Problems within_job(Problems problems) {
  const auto move_into_job = [](std::string& field) {
    if (field.starts_with("spec") && field != "spec.space") field.insert(4, ".job");
  };
  for (Problem& problem : problems) {
    move_into_job(problem.field);
    std::ranges::for_each(problem.rests_on, move_into_job);
    if (contains(problem.rests_on, "spec.space"))
      problem.fix += " (a sweep's params are those of `space` and `job.params`)";
  }
  return problems;
}

}  // namespace muster
