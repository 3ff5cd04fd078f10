#include "jobspec/plan/code_copy.h"

#include <algorithm>

#include "common/os/links.h"
#include "jobspec/api/backend_definition.h"
#include "jobspec/plan/substitution.h"

namespace muster {
namespace {

fs::path normal(const fs::path& path) {
  const fs::path plain = path.lexically_normal();
  return plain.has_filename() ? plain : plain.parent_path();
}

}  // namespace

bool runs_a_copy(const JobSpec& spec) {
  const Capabilities& backend = spec.backend.capabilities();
  return backend.ships_files || (spec.snapshot == true && backend.shares_files);
}

Strings included_paths(const JobSpec& spec) {
  BackendSections sections = spec.sections;
  Strings paths;
  for (const PathField& field : paths_in(sections)) {
    if (field.is_copied) paths.push_back(*field.path);
  }
  return paths;
}

std::optional<fs::path> place_in_copy(const JobSpec& spec, const fs::path& path) {
  fs::path root = normal(spec.working_dir);
  bool is_copied = is_within(normal(path), root);
  for (const auto& included : included_paths(spec)) {
    is_copied |= is_within(normal(path), normal(included));
    while (!is_within(normal(included), root) && root.has_relative_path())
      root = root.parent_path();
  }
  if (!is_copied) return std::nullopt;
  return normal(path) == root ? fs::path() : normal(path).lexically_relative(root);
}

JobSpec relocated(JobSpec spec, const fs::path& job_dir) {
  const JobSpec original = spec;
  const auto move_into_copy = [&](std::string& path) {
    const auto place = runs_a_copy(original) ? place_in_copy(original, path) : std::nullopt;
    if (place) path = normal(copy_in(job_dir) / *place);
    return place.has_value();
  };
  // For the probe. A trial's copy is of the sweep's, which is of the original.
  if (move_into_copy(spec.working_dir) && spec.backend.capabilities().shares_files) {
    spec.env.emplace("MUSTER_COPY_OF", escape_references(original.working_dir));
    spec.env["MUSTER_COPY"] = escape_references(spec.working_dir);
    // uv does not see the packages that the copy's small venv imports, and would install them all.
    if (is_folder(fs::path(original.working_dir) / ".venv")) spec.env.emplace("UV_NO_SYNC", "1");
  }
  if (spec.runtime) {
    move_into_copy(spec.runtime->data);
    move_into_copy(spec.runtime->model);
  }
  if (spec.config_file && !move_into_copy(spec.config_file->path))
    spec.config_file->path = job_dir / "config" / fs::path(spec.config_file->path).filename();
  return spec;
}

void write_config_copy(const fs::path& file, const fs::path& job_dir, std::string_view text) {
  const fs::path root = normal(copy_in(job_dir));
  for (fs::path above = file.parent_path(); is_within(above, root); above = above.parent_path()) {
    if (!fs::is_symlink(above)) continue;
    throw Error(ErrorKind::Usage,
                formatted("`configFile` is in {}, which is a link or is too large to copy",
                          above.lexically_relative(root).string()),
                "move the file to a folder of the code");
  }
  make_directories(file.parent_path());
  replace_file(file, text);
}

}  // namespace muster
