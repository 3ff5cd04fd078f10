#include "controller/rerun.h"

#include <algorithm>

#include "jobspec/plan/path_pattern.h"
#include "jobspec/plan/search_space.h"

namespace muster {
namespace {

bool sets_field(const Override& change, const std::string& name) {
  return change.field == "spec." + name || change.field == "spec.job." + name;
}

// Empty for the default, which is each job's own.
std::string checkpoints_of(const Document& document, const std::string& id) {
  if (document.job_spec().checkpoint_dir.empty()) return {};
  if (!document.is_sweep()) return checkpoint_pattern_for(document.job_spec(), id);
  const std::string trial = trial_id(id, 1, 1);
  return checkpoint_pattern_for(job_of_trial(document.sweep(), id, {.id = trial}).spec, trial);
}

void refuse_shared_checkpoints(const Document& first, const Document& again) {
  const std::string folder = checkpoints_of(first, first.id());
  if (folder.empty() || folder != checkpoints_of(again, new_job_id(again.metadata().name))) return;
  throw Error(ErrorKind::Conflict,
              formatted("a rerun would resume from, or overwrite, the checkpoints of {} in {}",
                        first.id(), folder),
              "add --set checkpointDir=FOLDER, with the same folder to go on from them; or "
              "--set checkpointDir=null for a folder of its own");
}

}  // namespace

Type RerunRequest::describe() {
  using S = RerunRequest;
  return record<S>("RerunRequest", "What a rerun changes.",
                   {field("set", &S::set, "Each is FIELD=VALUE, as for `--set`.")});
}

Loaded load_rerun(const Document& first, const Strings& assignments, const fs::path& base) {
  LoadOptions options{.base = base};
  for (const auto& assignment : assignments)
    options.overrides.push_back(Override::parse(assignment));
  Value document = first.encoded();
  // The real one may be larger than a job file can be. This tells the loader that it has run.
  document["status"] = Value::map({{"id", first.id()}});
  // A cluster has made its name unique.
  if (const auto name = lookup(first.metadata().labels, "muster.dev/name"))
    document["metadata"]["name"] = *name;
  const std::string text = write_json(document, Layout::Indented);
  Loaded loaded = first.is_sweep() ? Loaded(load_sweep_text(text, first.id(), options))
                                   : load_job_text(text, first.id(), options);

  const Document again = document_of(loaded);
  if (again.job_spec().backend.capabilities().has_job_directory !=
      first.job_spec().backend.capabilities().has_job_directory) {
    throw Error(ErrorKind::Usage, "a rerun cannot move a job to or from Kubernetes",
                "submit its file with --backend");
  }
  if (std::ranges::none_of(options.overrides,
                           [](const Override& it) { return sets_field(it, "checkpointDir"); }))
    refuse_shared_checkpoints(first, again);
  return loaded;
}

JobSpec with_pass_env_of_rerun(JobSpec spec, const Strings& assignments) {
  for (const auto& assignment : assignments) {
    const Override change = Override::parse(assignment);
    if (!sets_field(change, "passEnv")) continue;
    spec.pass_env.clear();
    for (const Value& name : change.value.items) spec.pass_env.push_back(name.text);
  }
  return spec;
}

Labels& annotations_of(Loaded& loaded) {
  auto* job = std::get_if<LoadedJob>(&loaded);
  return (job != nullptr ? job->job.metadata : std::get<LoadedSweep>(loaded).sweep.metadata)
      .annotations;
}

}  // namespace muster
