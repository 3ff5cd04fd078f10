#include "worker/agent/job_files.h"

#include <algorithm>

#include "common/os/late_files.h"

namespace muster {

std::vector<fs::path> files_run_by(const JobSpec& spec) {
  std::vector<fs::path> files;
  const auto add = [&](const std::string& word) {
    if (!contains(word, "${")) files.push_back(fs::path(spec.working_dir) / word);
  };
  if (spec.runtime) add(spec.runtime->data);
  if (spec.runtime && is_model_file(spec.runtime->model)) add(spec.runtime->model);
  if (spec.command.empty()) return files;
  if (contains(spec.command[0], "/")) add(spec.command[0]);
  const std::string program = fs::path(spec.command[0]).filename();
  if (!matches_any(program, {"python*", "torchrun", "sh", "bash"})) return files;
  for (const std::string& word : spec.command) {
    if (word == "-m" || (word.starts_with('-') && word.ends_with('c'))) break;
    if (word.starts_with('-') || (!word.ends_with(".py") && !word.ends_with(".sh"))) continue;
    add(word);
    break;
  }
  return files;
}

void await_submitted_file(const fs::path& path) {
  // Without its folder, on a disk of this node's own, the home is not shared.
  if (!path_exists(path) && (is_folder(path.parent_path()) || may_show_files_late(path)))
    await_file(path);
}

}  // namespace muster
