#include "backends/staging/earlier_copy.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <set>

#include "jobspec/plan/code_copy.h"
#include "store/job_directory.h"
#include "store/snapshot_view.h"

namespace muster {
namespace {

using Kind = PackedFile::Kind;
using FileTime = std::pair<std::int64_t, std::uint32_t>;  // seconds and nanoseconds

struct FileTimes {
  FileTime changed;  // unlike the time of modification, no program can set it back
  FileTime modified;
  std::optional<FileTime> born;
};

std::optional<FileTimes> times_of(const fs::path& path) {
  struct statx about {};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &about) !=
      0)
    return std::nullopt;
  const auto read = [](const statx_timestamp& it) { return FileTime(it.tv_sec, it.tv_nsec); };
  FileTimes times{read(about.stx_ctime), read(about.stx_mtime), std::nullopt};
  if ((about.stx_mask & STATX_BTIME) != 0) times.born = read(about.stx_btime);
  return times;
}

fs::path mark_in(const fs::path& dir) { return dir / "copied"; }

// A job from before there was a mark wrote `submitted` just after its copy.
std::optional<FileTime> copied_at(const fs::path& dir) {
  auto times = times_of(mark_in(dir));
  if (!times && dir.parent_path().filename() == "jobs")
    times = times_of(JobDirectory(dir).submitted());
  return times ? std::optional(times->modified) : std::nullopt;
}

bool is_real_folder(const fs::path& path) {
  std::error_code gone;
  return fs::is_directory(fs::symlink_status(path, gone));
}

bool has_file_after(const fs::path& path, FileTime time) {
  if (!is_real_folder(path)) {
    const auto times = times_of(path);
    return !times || times->changed > time;
  }
  std::error_code unreadable;
  for (fs::directory_iterator entry(path, unreadable), end; !unreadable && entry != end;
       entry.increment(unreadable)) {
    if (entry->path().filename() != "__pycache__" && has_file_after(entry->path(), time))
      return true;
  }
  return static_cast<bool>(unreadable);
}

class CodeReuse {
 public:
  CodeReuse(const fs::path& dir, Packing& packing)
      : root_(copy_in(dir)),
        copied_at_(copied_at(dir).value()),
        packing_(packing),
        ignored_(packing.ignored.begin(), packing.ignored.end()) {
    for (const Packed& packed : packing.files) today_[packed.file.path] = packed;
  }

  void run() {
    files_[""] = {{.path = "", .kind = Kind::Folder}, root_};
    for (const auto& [place, packed] : today_) {
      if (!is_ignored(place)) continue;
      files_[place] = packed;
      for (fs::path above = place.parent_path(); !above.empty(); above = above.parent_path()) {
        if (today_.contains(above)) files_[above] = today_[above];
      }
    }
    add_within("");
    packing_.files.clear();
    for (auto& [place, packed] : files_) packing_.files.push_back(std::move(packed));
    if (overwritten_.empty()) return;
    packing_.notes.push_back(
        formatted("the first run wrote to {} in its snapshot, so the rerun has today's",
                  shorten(printable(join(overwritten_, ", ")), 200)));
  }

 private:
  [[nodiscard]] bool is_ignored(fs::path place) const {
    while (!place.empty() && !ignored_.contains(place)) place = place.parent_path();
    return !place.empty();
  }

  void add_within(const fs::path& folder) {
    for (const auto& name : list_directory(root_ / folder)) {
      const fs::path place = folder / name;
      if (name == "__pycache__" || ignored_.contains(place)) continue;
      if (const auto times = times_of(root_ / place)) add(place, *times);
    }
  }

  void add(const fs::path& place, const FileTimes& times) {
    const fs::path source = root_ / place;
    if (is_real_folder(source)) {
      if (times.born > copied_at_) return;
      files_.emplace(place, Packed{{.path = place, .kind = Kind::Folder}, source});
      add_within(place);
    } else if (times.changed > copied_at_ && times.modified > copied_at_) {
      // Both times, since a home that was moved has new ones of change alone.
      if (!today_.contains(place)) return;
      files_.emplace(place, today_[place]);
      overwritten_.push_back(place);
    } else if (fs::is_symlink(source)) {
      files_.emplace(
          place, Packed{{.path = place, .kind = Kind::Link, .key = fs::read_symlink(source)}, {}});
    } else if (fs::is_regular_file(source)) {
      files_.emplace(place, Packed{{.path = place}, source});
    }
  }

  fs::path root_;
  FileTime copied_at_;
  Packing& packing_;
  std::set<fs::path> ignored_;
  std::map<fs::path, Packed> today_, files_;
  Strings overwritten_;
};

}  // namespace

void mark_as_copied(const fs::path& dir) { touch(mark_in(dir)); }

bool copy_has_results(const fs::path& dir) {
  if (!is_folder(copy_in(dir))) return false;
  const auto time = copied_at(dir);
  // Whole seconds cannot tell the copying from a job that began at once.
  if (!time || time->second == 0) return true;
  return has_file_after(copy_in(dir), *time) ||
         (is_folder(view_in(dir)) && has_file_after(view_in(dir), {}));
}

bool can_copy_again(const fs::path& dir) { return is_folder(copy_in(dir)) && copied_at(dir); }

void use_code_of(const fs::path& dir, Packing& packing) { CodeReuse(dir, packing).run(); }

}  // namespace muster
