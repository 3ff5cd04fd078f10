#include "backends/ssh/results.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "backends/ssh/file_store.h"
#include "common/doc/json.h"
#include "common/os/links.h"
#include "jobspec/plan/code_copy.h"

namespace muster {

using Kind = PackedFile::Kind;

std::optional<PackedFile> describe_result(const fs::path& path, const std::string& name) {
  struct stat about {};
  if (stat(path.c_str(), &about) != 0 || !S_ISREG(about.st_mode)) return std::nullopt;
  // `cp -p` can give a new content the old date, but not the old ctime.
  return PackedFile{
      .path = name,
      .size = about.st_size,
      .key = formatted("{} {}.{}", about.st_size, about.st_ctim.tv_sec, about.st_ctim.tv_nsec),
      .executable = (about.st_mode & S_IXUSR) != 0,
      .changed = about.st_mtim.tv_sec};
}

Results::Results(const JobDirectory& job, const JobSpec& spec)
    : job_(final_target(job.path())),
      folders_{{"checkpoints", final_target(job.checkpoint_dir(spec))},
               {"work", final_target(spec.working_dir)},
               {"beside", copy_in(job_)}} {}

std::optional<fs::path> Results::path_of(const fs::path& name) const {
  for (const auto& [top, folder] : folders_) {
    if (*name.begin() == top) return folder / name.lexically_relative(top);
  }
  return std::nullopt;
}

std::optional<fs::path> Results::name_of(const fs::path& path) const {
  for (const auto& [top, folder] : folders_) {
    if (is_within(path, folder)) return (top / path.lexically_relative(folder)).lexically_normal();
  }
  return std::nullopt;
}

bool Results::is_result(const fs::path& path) const {
  return is_within(path, folders_[0].second) || !is_as_shipped(path, job_);
}

void Results::list(RemoteReply& reply) const {
  for (const auto& [top, folder] : folders_) {
    // One that is also an earlier one is listed under that name.
    if (is_folder(folder) && *name_of(folder)->begin() == top) list_folder(folder, top, {}, reply);
  }
}

void Results::list_folder(const fs::path& folder, const fs::path& name, std::vector<fs::path> above,
                          RemoteReply& reply) const {
  above.push_back(folder);
  if (access(folder.c_str(), R_OK | X_OK) != 0)
    return reply.left_out.push_back(name.string() + " (it cannot be read)");
  const Strings entries = list_directory(folder);
  if (entries.empty() && above.size() > 1 && is_result(folder))
    reply.files.push_back({.path = name, .kind = Kind::Folder});
  for (const auto& entry : entries) {
    const fs::path path = folder / entry;
    const auto is_listed_apart = [&](const auto& it) { return it.second == path; };
    if (entry != "__pycache__" && std::ranges::none_of(folders_, is_listed_apart))
      list_entry(path, name / entry, above, reply);
  }
}

void Results::list_entry(const fs::path& path, const fs::path& name,
                         const std::vector<fs::path>& above, RemoteReply& reply) const {
  const auto leave_out = [&](const std::string& why) {
    reply.left_out.push_back(formatted("{} ({})", name.string(), why));
  };
  const bool is_link = fs::is_symlink(path);
  if ((is_link || !is_folder(path)) && !is_result(path)) return;
  if (parse_json(write_json(name.string())).text != name) return leave_out("its name is not UTF-8");
  const fs::path target = is_link ? final_target(path) : path;
  const auto named = is_link && path_exists(target) ? name_of(target) : std::nullopt;
  if (named && is_result(target)) {
    reply.files.push_back({.path = name, .kind = Kind::Link, .key = *named});
  } else if (is_folder(target)) {
    // Beside the code, such a link more likely leads to a data set than to results.
    const bool loops =
        std::ranges::any_of(above, [&](const auto& it) { return is_within(it, target); });
    if (is_link && (loops || *name.begin() != "checkpoints"))
      return leave_out("a link to the folder " + target.string());
    list_folder(target, name, above, reply);
  } else if (const auto file = describe_result(target, name)) {
    access(target.c_str(), R_OK) == 0 ? reply.files.push_back(*file)
                                      : leave_out("it cannot be read");
  } else if (is_link && !path_exists(target)) {
    leave_out(formatted("a link to {}, which does not exist", target.string()));
  } else if (path_exists(target)) {
    leave_out("it is no plain file");
  }
}

}  // namespace muster
