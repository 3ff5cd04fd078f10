#include "worker/remote/file_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "common/crypto.h"

namespace muster {
namespace {

// Every shipped file is dated so, which shows one that has been written to since. ZIP archives,
// which trackers make of the code, take no date before 1980.
constexpr time_t kShippedAt = 946'684'800;
constexpr time_t kKeptForSeconds = 30 * 24 * 3600;

void date_as_shipped(const fs::path& path) {
  const std::array<timespec, 2> times{{{0, UTIME_NOW}, {kShippedAt, 0}}};
  if (utimensat(AT_FDCWD, path.c_str(), times.data(), 0) != 0)
    throw system_error("date " + path.string());
}

}  // namespace

bool is_as_shipped(const fs::path& path) {
  struct stat about {};
  return lstat(path.c_str(), &about) == 0 && about.st_mtim.tv_sec == kShippedAt;
}

FileStore::~FileStore() {
  if (draft_file_) unlink(draft_.c_str());
}

fs::path FileStore::path_of(const PackedFile& file) const {
  if (!is_job_name(file.key)) throw Error(Fault::Usage, "a file has no valid key");
  return folder_ / file.key;
}

bool FileStore::holds(const PackedFile& file) {
  std::error_code missing;
  const fs::path path = path_of(file);
  if (!is_as_shipped(path) || std::cmp_not_equal(fs::file_size(path, missing), file.size))
    return false;
  date_as_shipped(path);
  return true;
}

void FileStore::put(const PackedFile& file, std::int64_t offset, std::string_view piece) {
  if (offset == 0) {
    if (draft_file_) unlink(draft_.c_str());
    make_directories(folder_);
    draft_ = folder_ / (".draft-" + random_name(10));
    draft_file_ = open_for_append(draft_);
  }
  if (!write_all(draft_file_.get(), piece)) throw system_error("store " + file.path);
  if (offset + std::ssize(piece) < file.size) return;
  fchmod(draft_file_.get(), file.executable ? 0500 : 0400);
  draft_file_.close();
  date_as_shipped(draft_);
  fs::rename(draft_, path_of(file));
}

void FileStore::lay_out(const std::vector<PackedFile>& files, const fs::path& root) const {
  for (const PackedFile& file : files) {
    if (!stays_inside(file.path)) throw Error(Fault::Usage, file.path + " is outside the copy");
    const fs::path path = root / file.path;
    make_directories(file.kind == PackedFile::Kind::Folder ? path : path.parent_path());
    if (file.kind == PackedFile::Kind::Link) fs::create_symlink(file.key, path);
    if (file.kind != PackedFile::Kind::File) continue;
    if (file.is_data && link(path_of(file).c_str(), path.c_str()) == 0) continue;
    fs::copy_file(path_of(file), path);
    chmod(path.c_str(), file.executable ? 0700 : 0600);
    date_as_shipped(path);
  }
}

void FileStore::forget_unused() const {
  const fs::path stamp = folder_ / ".tidied";
  if (const auto tidied = modified_at(stamp); tidied && wall_clock() - *tidied < 24h) return;
  touch(stamp);
  for (const auto& name : list_directory(folder_)) {
    struct stat about {};
    const fs::path path = folder_ / name;
    if (lstat(path.c_str(), &about) == 0 && about.st_nlink == 1 &&
        time(nullptr) - about.st_ctim.tv_sec > kKeptForSeconds)
      unlink(path.c_str());
  }
}

}  // namespace muster
