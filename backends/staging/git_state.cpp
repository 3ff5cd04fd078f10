#include "backends/staging/git_state.h"

#include "common/os/process.h"
#include "common/sequences.h"

namespace muster {
namespace {

// A launch waits for this.
constexpr Duration kLongestLook = 500ms;

// Most of the cost is starting git, so that is spared where it would find nothing.
bool is_in_a_repository(const fs::path& folder) {
  std::error_code unseen;
  for (fs::path above = fs::canonical(folder, unseen); !above.empty();
       above = above.parent_path()) {
    if (fs::exists(above / ".git", unseen)) return true;
    if (!above.has_relative_path()) break;
  }
  return false;
}

std::optional<Strings> lines_from_git(const fs::path& folder, const Strings& arguments) {
  Spawn request{.command = {"git", "--no-optional-locks", "-c", "core.fsmonitor=false"},
                .environment = current_environment(),
                .directory = folder};
  append(request.command, arguments);
  // As in a hook, they would lead to another repository.
  erase_matching(request.environment,
                 {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"});
  try {
    const Captured answer = capture(std::move(request), kLongestLook);
    if (answer.status.ok()) return split(trim(answer.output), '\n');
  } catch (const Error&) {
    // git is missing or slow, which is no reason not to run the job.
  }
  return std::nullopt;
}

}  // namespace

void note_git_state(const fs::path& folder, Labels& annotations) {
  annotations.erase(kGitCommit);
  annotations.erase(kGitChanged);
  if (!is_in_a_repository(folder)) return;
  const auto status = lines_from_git(
      folder, {"status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames",
               "--untracked-files=no", "--ignore-submodules=untracked"});
  if (!status) {
    const auto head = lines_from_git(folder, {"rev-parse", "--verify", "HEAD"});
    if (head && head->size() == 1) annotations[kGitCommit] = head->front();
    return;
  }
  const std::string heading = "# branch.oid ";
  for (const std::string& line : *status) {
    if (!line.starts_with(heading) || line.ends_with("(initial)")) continue;
    annotations[kGitCommit] = line.substr(heading.size());
    // The changes follow the headings.
    annotations[kGitChanged] = status->back().starts_with('#') ? "false" : "true";
  }
}

}  // namespace muster
