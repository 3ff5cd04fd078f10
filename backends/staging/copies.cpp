#include "backends/staging/copies.h"

#include "backends/staging/config_text.h"
#include "backends/staging/copier.h"
#include "backends/staging/earlier_copy.h"
#include "common/command_line.h"
#include "jobspec/api/backend_definition.h"
#include "jobspec/plan/code_copy.h"
#include "jobspec/plan/path_pattern.h"
#include "store/job_directory.h"
#include "store/snapshot_view.h"

namespace muster {
namespace {

constexpr std::size_t kLargestConfig = 16 << 20;

std::string edited(const JobSpec& spec, const Substitutions& values) {
  const std::string& path = spec.config_file->path;
  const auto text = is_folder(path) ? std::nullopt : read_file(path, kLargestConfig + 1);
  if (!text) {
    throw InvalidDocument({{"spec.configFile.path", path + " is not a file",
                            "name a YAML or JSON file; a relative path starts at the job file"}});
  }
  if (text->size() > kLargestConfig) {
    throw InvalidDocument({{"spec.configFile.path", path + " is larger than 16 MiB",
                            "keep bulk data in a file of its own"}});
  }
  return with_settings(*text, path, settings_of(spec, values));
}

void copy_code(const JobSpec& original, const LaunchPlan& plan, const fs::path& snapshot_of) {
  const bool is_shipped = original.backend.capabilities().ships_files;
  Packing packing =
      pack(original, is_shipped ? Destination::Staging : Destination::ThisMachine, plan.dir);
  if (!snapshot_of.empty()) use_code_of(snapshot_of, packing);
  copy_packed(packing.files, copy_in(plan.dir));
  if (plan.id.empty()) replace_file(ignored_list_in(plan.dir), join(packing.ignored, {"\0", 1}));
  for (const auto& note : packing.notes) {
    print_error("muster: " + note + "\n");
    append_event(
        JobDirectory(plan.dir).events(),
        {.time = wall_clock(), .type = "Warning", .reason = "Snapshot", .message = sentence(note)});
  }
}

}  // namespace

Problems check_copies(const JobSpec& original) {
  const Capabilities& backend = original.backend.capabilities();
  Problems problems;
  if (runs_a_copy(original) && !backend.runs_here && !is_folder(original.working_dir)) {
    problems.push_back({"spec.workingDir", original.working_dir + " is not a folder",
                        "create it; a relative path starts at the job file"});
  }
  // Where files are shipped, it is for the host to have them.
  for (const auto& name : backend.ships_files ? Strings{} : missing_in_checkpoint_dir(original)) {
    problems.push_back({"spec.checkpointDir", name + " is not set",
                        "export it before you submit the job, or write the path out"});
  }
  BackendSections sections = original.sections;
  for (const auto& [name, path, local_part, is_copied] : paths_in(sections)) {
    if (!is_copied || !runs_a_copy(original) || path_exists(*path)) continue;
    problems.push_back({"spec." + name, *path + " does not exist",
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
  if (!takes_its_place &&
      !contains(replace_all(to_json(original), "$${", ""), "${job.configFile}")) {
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

void make_copies(const JobSpec& original, const LaunchPlan& plan, const fs::path& snapshot_of) {
  if (const auto sweep = sweep_copied_from(original, plan.dir)) share_view(*sweep, plan.dir);
  if (runs_a_copy(original)) copy_code(original, plan, snapshot_of);
  // It tells whoever reads the job's spec what the references came to.
  if (!plan.id.empty() && contains(original.checkpoint_dir, "$")) {
    std::error_code ignored;
    fs::create_symlink(plan.job.spec.checkpoint_dir, fs::path(plan.dir) / "checkpoints", ignored);
  }
  if (original.config_file) {
    JobSpec source = original;
    if (!snapshot_of.empty()) {
      const std::string earlier = relocated(original, snapshot_of).config_file.value().path;
      if (path_exists(earlier)) source.config_file.value().path = earlier;
    }
    write_config_copy(plan.job.spec.config_file->path, plan.dir, config_text_for(source, plan));
  }
  if (runs_a_copy(original)) mark_as_copied(plan.dir);
}

}  // namespace muster
