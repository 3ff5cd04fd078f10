#include "backends/staging/git_ignored.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <list>

#include "common/crypto.h"
#include "common/error.h"
#include "common/os/process.h"

namespace muster {
namespace {

using Paths = std::set<fs::path>;
using Skipped = std::function<bool(const fs::path&)>;

constexpr Duration kPatience = 5min;
// The answer may be as long, and all of it must be captured.
constexpr std::size_t kLongestQuestion = 512 << 10;

// What git knows of one folder and all below it.
class WorkTree {
 public:
  // `root` is its repository's top, or `folder` itself to treat it as the top of an empty one.
  WorkTree(fs::path folder, fs::path root) : folder_(std::move(folder)), root_(std::move(root)) {
    if (path_exists(root_ / ".git")) {
      const Captured listing = git({"ls-files", "-z", "--cached"}, "");
      for (const auto& name : split(listing.output, '\0')) {
        for (fs::path path = name; !path.empty() && tracked_.insert(folder_ / path).second;)
          path = path.parent_path();
      }
      if (listing.status.ok()) return;
    }
    // There is none, or git will not open it, as with another user's. Its rules count even so.
    stand_in_ = fs::temp_directory_path() / ("muster-git-" + random_name(10));
    for (const char* name : {"objects", "refs", "info"}) make_directories(stand_in_ / name);
    replace_file(stand_in_ / "HEAD", "ref: refs/heads/main\n");
    replace_file(stand_in_ / "info/exclude", read_file(root_ / ".git/info/exclude").value_or(""));
  }
  WorkTree(const WorkTree&) = delete;
  ~WorkTree() {
    std::error_code ignored;
    if (!stand_in_.empty()) fs::remove_all(stand_in_, ignored);
  }

  // For a folder: anything in it.
  [[nodiscard]] bool tracks(const fs::path& path) const {
    return path == folder_ ? !tracked_.empty() : tracked_.contains(path);
  }

  [[nodiscard]] Paths matched_among(const Paths& paths) const {
    Paths matched;
    std::string input;
    for (const auto& path : paths) {
      input.append(path.string()).push_back('\0');
      if (input.size() <= kLongestQuestion) continue;
      matched.merge(ask(input));
      input.clear();
    }
    if (!input.empty()) matched.merge(ask(input));
    return matched;
  }

 private:
  [[nodiscard]] Paths ask(const std::string& input) const {
    const Captured answer = git({"check-ignore", "-z", "--stdin", "--no-index"}, input);
    if (answer.status.signal != 0 || answer.status.code > 1) {
      throw Error(ErrorKind::System,
                  formatted("git cannot say what is ignored in {}: {}", folder_.string(),
                            shorten(printable(trim(answer.errors)), 300)),
                  "mend what `git status` complains of there");
    }
    const Strings matched = split(answer.output, '\0');
    return {matched.begin(), matched.end()};
  }

  [[nodiscard]] Captured git(const Strings& arguments, std::string_view input) const {
    Spawn request{.command = {"git", "-c", "core.fsmonitor=false"},
                  .environment = current_environment(),
                  .directory = folder_};
    // As in a hook, they would lead to another repository.
    erase_matching(request.environment,
                   {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_LITERAL_*",
                    "GIT_GLOB_*", "GIT_NOGLOB_*", "GIT_ICASE_*"});
    if (!stand_in_.empty()) {
      request.environment["GIT_DIR"] = stand_in_;
      request.environment["GIT_WORK_TREE"] = root_;
    }
    request.command.insert(request.command.end(), arguments.begin(), arguments.end());
    const Fd file(memfd_create("paths", MFD_CLOEXEC));
    if (!file || !write_all(file.get(), input)) throw system_error("pass git its input");
    lseek(file.get(), 0, SEEK_SET);
    request.input = file.get();
    return capture(std::move(request), kPatience);
  }

  fs::path folder_, root_, stand_in_;
  Paths tracked_;
};

// git is asked about one level at a time, so that no ignored folder is ever walked. In a nested
// repository, the rules of those around it count too.
void find_ignored(const fs::path& top, std::list<WorkTree>& trees, const Skipped& skipped,
                  Paths& ignored) {
  for (Paths folders{top}; !folders.empty();) {
    Paths level, matched;
    for (const auto& folder : std::exchange(folders, {})) {
      for (const auto& name : list_directory(folder)) {
        if (name != ".git") level.insert(folder / name);
      }
    }
    for (const WorkTree& tree : trees) matched.merge(tree.matched_among(level));
    for (const auto& path : level) {
      std::error_code gone;
      const auto tracks = [&](const WorkTree& tree) { return tree.tracks(path); };
      if (matched.contains(path) && std::ranges::none_of(trees, tracks)) {
        ignored.insert(path);
      } else if (!fs::is_directory(fs::symlink_status(path, gone)) || skipped(path)) {
        continue;
      } else if (path_exists(path / ".git")) {
        trees.emplace_back(path, path);
        find_ignored(path, trees, skipped, ignored);
        trees.pop_back();
      } else {
        folders.insert(path);
      }
    }
  }
}

fs::path repository_around(const fs::path& folder) {
  for (fs::path above = folder; above.has_relative_path(); above = above.parent_path()) {
    if (path_exists(above / ".git")) return above;
  }
  return folder;
}

bool has_rules(const fs::path& folder, const Skipped& skipped) {
  return std::ranges::any_of(list_directory(folder), [&](const std::string& name) {
    std::error_code gone;
    const fs::path path = folder / name;
    return name == ".git" || name == ".gitignore" ||
           (fs::is_directory(fs::symlink_status(path, gone)) && !skipped(path) &&
            has_rules(path, skipped));
  });
}

}  // namespace

Paths ignored_by_git(const fs::path& top, const Skipped& skipped) {
  const fs::path root = repository_around(top);
  Paths ignored;
  try {
    std::list<WorkTree> trees;
    const WorkTree& around = trees.emplace_back(top, root);
    // A project in an ignored folder, as under a home that is a repository, is not that one's.
    if (root != top && !around.tracks(top) && around.matched_among({top}).contains(top)) {
      trees.clear();
      trees.emplace_back(top, top);
    }
    find_ignored(top, trees, skipped, ignored);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::NotFound) throw;
    if (root == top && !has_rules(top, skipped)) return {};
    throw Error(
        ErrorKind::NotFound,
        formatted("git is needed to tell what is ignored in {}, and is not in PATH", top.string()),
        "install git");
  }
  return ignored;
}

}  // namespace muster
