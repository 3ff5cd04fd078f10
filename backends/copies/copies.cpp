#include "backends/copies/copies.h"

#include "backends/copies/config_text.h"
#include "backends/copies/packer.h"
#include "common/yaml.h"
#include "jobspec/job_directory.h"

namespace muster {
namespace {

std::string edited(const JobSpec& spec, const Substitutions& values) {
  const std::string& path = spec.config_file->path;
  const auto text = is_folder(path) ? std::nullopt : read_file(path, kMaxDocumentBytes + 1);
  if (!text) {
    throw InvalidDocument({{"spec.configFile.path", path + " is not a file",
                            "name a YAML or JSON file; a relative path starts at the job file"}});
  }
  return with_settings(*text, path, settings_of(spec, values));
}

}  // namespace

Problems check_copies(const JobSpec& original) {
  Problems problems;
  if (runs_a_copy(original) && original.backend != BackendKind::Local &&
      !is_folder(original.working_dir)) {
    problems.push_back({"spec.workingDir", original.working_dir + " is not a folder",
                        "create it; a relative path starts at the job file"});
  }
  const Words included = runs_a_copy(original) && original.ssh ? original.ssh->include : Words{};
  for (std::size_t i = 0; i < included.size(); ++i) {
    if (path_exists(included[i])) continue;
    problems.push_back({formatted("spec.ssh.include[{}]", i), included[i] + " does not exist",
                        "correct it; a relative path starts at the job file"});
  }
  if (!original.config_file) return problems;
  try {
    edited(original, sample_substitutions(original));
  } catch (const InvalidDocument& error) {
    problems.insert(problems.end(), error.problems().begin(), error.problems().end());
  }
  const bool takes_its_place =
      runs_a_copy(original) && place_in_copy(original, original.config_file->path);
  if (!takes_its_place && !contains(to_json(original), "${job.configFile}")) {
    problems.push_back({"spec.configFile", "the script would read the original, and not its copy",
                        "pass it \"${job.configFile}\", or set `snapshot: true` with the file "
                        "inside `workingDir`"});
  }
  return problems;
}

std::string config_text_for(const JobSpec& original, const LaunchPlan& plan) {
  const JobSpec& spec = plan.job.spec;
  return edited(original,
                job_substitutions(spec, plan.id, JobDirectory(plan.dir).checkpoint_dir(spec)));
}

void make_copies(const JobSpec& original, const LaunchPlan& plan) {
  const fs::path root = copy_in(plan.dir);
  if (runs_a_copy(original)) {
    const fs::path home = fs::path(plan.dir).parent_path().parent_path();
    const bool is_for_ssh = original.backend == BackendKind::Ssh;
    copy_packed(pack(original, is_for_ssh ? Destination::Waypoint : Destination::ThisMachine, home),
                root);
  }
  if (!original.config_file) return;
  write_config_copy(plan.job.spec.config_file->path, plan.dir, config_text_for(original, plan));
}

}  // namespace muster
