#include "jobspec/load/paths.h"

#include <algorithm>

#include "common/sequences.h"
#include "jobspec/api/backend_definition.h"
#include "jobspec/plan/rank_environment.h"
#include "jobspec/validate/spec_checks.h"

namespace muster {
namespace {

// Text, or what follows a dollar.
struct Piece {
  std::string written;
  std::optional<std::string> name = {};
};

std::vector<Piece> pieces_of(std::string_view text) {
  std::vector<Piece> pieces;
  while (!text.empty()) {
    std::optional<std::string> name = reference_at(text);
    std::size_t length = name ? name->size() + 3 : text.starts_with("$$") ? 2 : 1;
    if (length == 1 && text[0] == '$') {
      while (length < text.size() && is_variable_name(text.substr(1, length))) ++length;
      if (length > 1) name = text.substr(1, length - 1);
    }
    pieces.push_back({std::string(text.substr(0, length)), std::move(name)});
    text.remove_prefix(length);
  }
  return pieces;
}

Strings names_in(std::string_view text) {
  Strings names;
  for (const Piece& piece : pieces_of(text)) {
    if (piece.name) names.push_back(*piece.name);
  }
  return names;
}

// An empty variable is as good as unset: "$SCRATCH/runs" must not become "/runs".
std::string fill_in(std::string_view text, const Environment& values) {
  std::string result;
  for (const auto& [written, name] : pieces_of(text)) {
    const auto value = name ? lookup(values, *name) : std::nullopt;
    result += value && (!value->empty() || is_ours(*name)) ? *value : written;
  }
  return result;
}

std::string absolute_path(const std::string& path, const fs::path& base, const std::string& home) {
  if (!home.empty() && (path == "~" || path.starts_with("~/"))) return home + path.substr(1);
  // ".." stays, because after a symbolic link it is not the textual parent.
  fs::path result;
  for (const auto& part : base / path) {
    if (part != "." && !part.empty()) result /= part;
  }
  return result;
}

// Those that are needed before the job has an id.
std::vector<PathField> settled_paths(JobSpec& spec) {
  std::vector<PathField> paths{{"workingDir", &spec.working_dir}};
  if (spec.config_file) paths.push_back({"configFile.path", &spec.config_file->path});
  append(paths, paths_in(spec.sections));
  return paths;
}

// A path is stored, and so may hold nothing from `passEnv`.
Environment submitters_variables(const JobSpec& spec) {
  if (spec.backend.capabilities().uses_images) return {};
  Environment variables = current_environment();
  std::erase_if(variables, [&](const auto& it) {
    return !is_variable_name(it.first) || is_set_by_muster(it.first) ||
           contains(spec.pass_env, it.first) || spec.env.contains(it.first);
  });
  return variables;
}

// A variable of `env` may hold references of its own.
std::string with_jobs_variables(const JobSpec& spec) {
  return fill_in(spec.checkpoint_dir, spec.env);
}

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
    for (const auto& name : names_in(pattern)) {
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
      if (names_in(value).empty() && !value.starts_with('~')) return std::nullopt;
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

void expand_paths(JobSpec& spec, const Strings& searched, const fs::path& base) {
  const Environment variables = submitters_variables(spec);
  Environment values = variables;
  values.insert(spec.env.begin(), spec.env.end());
  if (spec.backend.capabilities().uses_images) values.clear();
  // A folder may have a dollar in its name.
  const auto expand = [&](std::string& path) {
    if (contains(path, "$") && !path_exists(base / path)) path = fill_in(path, values);
  };
  if (spec.runtime) {
    expand(spec.runtime->data);
    expand(spec.runtime->model);
  }
  for (const auto& [name, value] : sample_substitutions(spec)) {
    if (name.starts_with("params.") && !contains(searched, name.substr(name.find('.') + 1)))
      values[name] = value;
  }
  for (const PathField& field : settled_paths(spec)) expand(*field.path);
  // Where files are shipped, the variables are the host's.
  if (!spec.backend.capabilities().ships_files)
    spec.checkpoint_dir = with_variables(spec.checkpoint_dir, variables);
}

void make_paths_absolute(JobSpec& spec, const JobSpec& sampled, const fs::path& base) {
  if (spec.backend.capabilities().uses_images) return;
  const std::string home = setting("HOME").value_or("");
  const auto absolute = [&](const std::string& path) { return absolute_path(path, base, home); };
  for (const auto& [name, path, local_part, is_copied] : settled_paths(spec)) {
    if (local_part) path->replace(0, *local_part, absolute(path->substr(0, *local_part)));
  }
  // Where files are shipped, it is the host's. A variable that is still missing may be a server's.
  if (!spec.checkpoint_dir.empty() && spec.backend.capabilities().shares_files) {
    const std::string sample = fill_in(with_jobs_variables(spec), sample_substitutions(sampled));
    if (!sample.starts_with('/') && !pieces_of(sample + "/")[0].name)
      spec.checkpoint_dir =
          absolute_path(spec.checkpoint_dir, as_pattern(base.string()), as_pattern(home));
  }
  if (!spec.runtime) return;
  const Substitutions samples = sample_substitutions(sampled);
  const auto resolve = [&](std::string& path) {
    if (!substitute(path, samples).starts_with('/')) path = absolute(path);
  };
  resolve(spec.runtime->data);
  if (is_model_file(substitute(spec.runtime->model, samples))) resolve(spec.runtime->model);
}

Problems validate_paths(const JobSpec& spec) { return PathValidator(spec).run(); }

bool has_references(std::string_view path) { return !names_in(path).empty(); }

Strings missing_in_checkpoint_dir(const JobSpec& spec) {
  Strings names = names_in(with_jobs_variables(spec));
  std::erase_if(names, is_ours);
  return names;
}

std::string with_variables(std::string_view pattern, const Environment& values) {
  Environment escaped;
  for (const auto& [name, value] : values) escaped[name] = as_pattern(value);
  return fill_in(pattern, escaped);
}

std::string as_pattern(std::string_view path) { return replace_all(path, "$", "$$"); }

std::string checkpoint_pattern_for(const JobSpec& spec, const std::string& id) {
  if (spec.checkpoint_dir.empty()) return {};
  const std::string pattern =
      with_variables(with_jobs_variables(spec), job_substitutions(spec, id, ""));
  // It starts with a param, which is an absolute path only in some trials.
  const bool is_here = spec.backend.capabilities().shares_files;
  return is_here ? (fs::path(as_pattern(spec.working_dir)) / pattern).string() : pattern;
}

std::string checkpoint_dir_for(const JobSpec& spec, const std::string& id) {
  return replace_all(checkpoint_pattern_for(spec, id), "$$", "$");
}

}  // namespace muster
