#include "jobspec/load/paths.h"

#include <algorithm>

#include "jobspec/plan/path_pattern.h"
#include "jobspec/plan/rank_environment.h"
#include "jobspec/validate/spec_checks.h"

namespace muster {
namespace {

std::string absolute_path(const std::string& path, const fs::path& base, const std::string& home) {
  if (!home.empty() && (path == "~" || path.starts_with("~/"))) return home + path.substr(1);
  // ".." stays, because after a symbolic link it is not the textual parent.
  fs::path result;
  for (const auto& part : base / path) {
    if (part != "." && !part.empty()) result /= part;
  }
  return result;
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
    if (!sample.starts_with('/') && !starts_with_reference(sample))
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

}  // namespace muster
