#include "backends/staging/ignored_data.h"

#include <unistd.h>

#include <algorithm>

#include "backends/staging/copier.h"
#include "backends/staging/environments.h"
#include "common/os/links.h"
#include "store/snapshot_view.h"

namespace muster {
namespace {

constexpr std::int64_t kMostFilesCopied = 50'000;
// Only for a folder that has a link which must be led elsewhere.
constexpr std::int64_t kMostFilesLinked = 200'000;

struct Group {
  std::string name;
  std::vector<fs::path> entries = {};
  std::int64_t bytes = 0, files = 0;
  fs::path sample = {};  // a file that is not empty
  bool is_writable = false;
  // To the original by an absolute path, or out of it by a relative one.
  bool has_stray_link = false;
  bool is_conda = false;
};

bool is_stray_link(const fs::path& link, const fs::path& top) {
  std::error_code gone;
  const fs::path text = fs::read_symlink(link, gone);
  if (text.is_relative() && !is_within((link.parent_path() / text).lexically_normal(), top))
    return true;
  const fs::path target = final_target(link);
  return text.is_absolute() && (is_within(target, top) || is_within(top, target));
}

void survey(const fs::directory_entry& entry, const fs::path& top, const fs::path& home,
            Group& group) {
  std::error_code gone;
  const fs::path& path = entry.path();
  ++group.files;
  if (entry.is_symlink(gone)) {
    group.has_stray_link = group.has_stray_link || is_stray_link(path, top);
    // Within the original, it may lead to what can be written.
    group.is_writable = group.is_writable || is_within(final_target(path), top);
    return;
  }
  group.is_writable = group.is_writable || access(path.c_str(), W_OK) == 0;
  if (entry.is_directory(gone)) {
    if (path == home || is_venv(path)) return;
    for (const auto& child : fs::directory_iterator(path, gone)) {
      // A data set of millions is then viewed as a whole, whatever the rest holds.
      if (group.is_writable && group.files > kMostFilesLinked) return;
      survey(child, top, home, group);
    }
  } else if (group.files <= kMostFilesCopied && entry.is_regular_file(gone)) {
    const auto bytes = static_cast<std::int64_t>(entry.file_size(gone));
    group.bytes += gone ? 0 : bytes;
    if (bytes > 0) group.sample = path;
  }
}

// The smallest first. Files of `top` itself go by their kind, as the shards of a data set would.
std::vector<Group> groups_of(const std::vector<fs::path>& entries, const fs::path& top,
                             const fs::path& home) {
  std::map<std::string, Group> by_name;
  for (const auto& entry : entries) {
    const fs::path first = *entry.lexically_relative(top).begin();
    const bool is_conda = is_conda_environment(entry);
    const std::string name = is_conda ? entry.lexically_relative(top).string()
                             : first.has_extension() && !is_folder(top / first)
                                 ? "*" + first.extension().string()
                                 : first.string();
    Group& group =
        by_name.try_emplace(name, Group{.name = name, .is_conda = is_conda}).first->second;
    group.entries.push_back(entry);
    std::error_code gone;
    survey(fs::directory_entry(entry, gone), top, home, group);
  }
  std::vector<Group> groups;
  groups.reserve(by_name.size());
  for (auto& [name, group] : by_name) groups.push_back(std::move(group));
  std::ranges::stable_sort(groups, {}, &Group::bytes);
  return groups;
}

std::string describe(const Group& group) {
  return formatted(
      "{} ({})", printable(group.name),
      group.files > kMostFilesCopied ? counted(group.files, "file") : megabytes(group.bytes));
}

}  // namespace

std::string megabytes(std::int64_t bytes) {
  return formatted("{:.1f}Mi", static_cast<double>(bytes) / (1 << 20));
}

IgnoredData treat_ignored(const std::vector<fs::path>& entries, const fs::path& top,
                          const fs::path& dir, std::int64_t limit, bool may_mount) {
  IgnoredData data;
  Strings viewed, absent;
  std::int64_t files_left = kMostFilesCopied;
  std::optional<ViewKind> view;
  const auto beyond_the_limit = [&](const Group& group) {
    if (!group.is_writable && !group.has_stray_link) return Treatment::Link;
    const bool is_few = group.files <= kMostFilesCopied && !group.is_conda;
    const bool needs_many = group.has_stray_link || std::ssize(group.entries) > kMostFilesLinked;
    if (needs_many && group.files > kMostFilesLinked) return Treatment::Absent;
    if (!view) view = may_mount ? set_up_view(dir, top) : ViewKind::None;
    if (view == ViewKind::None) return Treatment::Absent;
    return is_few || group.has_stray_link ? Treatment::ViewFiles : Treatment::View;
  };
  for (const Group& group :
       groups_of(entries, top, fs::weakly_canonical(dir.parent_path().parent_path()))) {
    const std::int64_t cost = group.bytes > limit && can_clone(group.sample, dir) ? 0 : group.bytes;
    // A conda environment is large, and would not work at another path.
    const bool fits = cost <= limit && group.files <= files_left && !group.is_conda;
    const Treatment treatment = fits ? Treatment::Copy : beyond_the_limit(group);
    if (fits) {
      limit -= cost;
      files_left -= group.files;
    } else if (treatment != Treatment::Link) {
      (treatment == Treatment::Absent ? absent : viewed).push_back(describe(group));
    }
    for (const auto& entry : group.entries) data.treatments[entry] = treatment;
  }
  if (view == ViewKind::ReadOnly)
    data.notes.push_back("too large for the snapshot to copy, and so read-only: " +
                         join(viewed, ", "));
  if (!absent.empty()) {
    data.notes.push_back(
        "left out of the snapshot, which can neither copy so much nor mount it: " +
        join(absent, ", ") +
        ". If the job needs that, move it out of `workingDir` and leave a link, or raise "
        "`copyLimit`");
  }
  return data;
}

}  // namespace muster
