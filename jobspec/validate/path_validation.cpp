#include "jobspec/plan/path_pattern.h"
#include "jobspec/plan/rank_environment.h"
#include "jobspec/validate/spec_checks.h"

namespace muster {
namespace {

class PathValidator : SpecChecks {
 public:
  using SpecChecks::SpecChecks;

  Problems run() {
    JobSpec spec = spec_;
    for (const PathField& field : settled_paths(spec)) check_settled(field.name, *field.path);
    check_checkpoint_dir(with_jobs_variables(spec_));
    return std::move(problems_);
  }

 private:
  [[nodiscard]] bool uses_images() const { return spec_.backend.capabilities().uses_images; }

  void check_settled(const std::string& field, const std::string& path) {
    if (!check_references(field, path)) return;
    for (const auto& name : references_in(path)) {
      if (!is_ours(name)) continue;
      return refuse(field, formatted("`${{{}}}` has no value yet when this path is needed", name),
                    "write the path out; only variables, and params that all trials share, can "
                    "stand in it");
    }
  }

  void check_checkpoint_dir(const std::string& pattern) {
    if (!check_references("checkpointDir", pattern)) return;
    if (pattern.starts_with('~') && (uses_images() || *fs::path(pattern).begin() != "~")) {
      refuse("checkpointDir", "muster does not know whose home this `~` is", "write the path out");
    } else if (contains(replace_all(pattern, "$$", ""), "$(")) {
      refuse("checkpointDir", "no shell runs the `$(...)` in this path",
             "use `${job.id}` for a folder of the job's own");
    }
    for (const auto& name : references_of_path(pattern)) {
      if (const auto problem = problem_with(name))
        refuse("checkpointDir", problem->first, problem->second);
    }
  }

  [[nodiscard]] std::optional<std::pair<std::string, std::string>> problem_with(
      const std::string& name) const {
    const std::string shown = "`${" + printable(name) + "}`";
    if (name.starts_with("rank.")) {
      return {{"all ranks share one folder, so " + shown + " cannot name it",
               "pass the script \"${job.checkpointDir}/${" + printable(name) + "}\""}};
    }
    if (name.starts_with("params.")) {
      const std::string value = lookup(samples_, name).value_or("");
      if (references_of_path(value).empty() && !value.starts_with('~')) return std::nullopt;
      return {{"the value of " + shown + " is taken as it is, with its `$` or `~`",
               "write the variable or the `~` in `checkpointDir` itself"}};
    }
    if (contains(Strings{"job.id", "job.nodes", "job.ranksPerNode"}, name)) return std::nullopt;
    if (!is_variable_name(name) || is_set_by_muster(name)) {
      return {{shown + " has no value in this path",
               "use `${job.id}`, `${params.NAME}` or a variable; write $$ for a dollar"}};
    }
    if (contains(spec_.pass_env, name)) {
      return {{name + " is in `passEnv`, whose values are never stored, and this path is",
               "take it out of `passEnv`"}};
    }
    if (!uses_images()) return std::nullopt;
    return {{formatted("on {}, {} is not known before the pods start",
                       spec_.backend.definition().title, shown),
             "set it in `env`, or write the path out"}};
  }
};

}  // namespace

Problems validate_paths(const JobSpec& spec) { return PathValidator(spec).run(); }

}  // namespace muster
