#include "backends/ssh/file_store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "common/crypto.h"
#include "common/os/links.h"
#include "jobspec/plan/code_copy.h"

namespace muster {
namespace {

// Every shipped file is dated so, which shows one that has been written to since. ZIP archives,
// which trackers make of the code, take no date before 1980.
constexpr time_t kShippedAt = 946'684'800;
constexpr time_t kKeptForSeconds = 30 * 24 * 3600;
// A smaller one is quickly shipped again, and may be a key.
constexpr off_t kSmallFile = 1 << 20;

void date_as_shipped(const fs::path& path) {
  const std::array<timespec, 2> times{{{0, UTIME_NOW}, {kShippedAt, 0}}};
  if (utimensat(AT_FDCWD, path.c_str(), times.data(), 0) != 0)
    throw system_error("date " + path.string());
}

bool is_dated_as_shipped(const fs::path& path) {
  struct stat about {};
  return lstat(path.c_str(), &about) == 0 && about.st_mtim.tv_sec == kShippedAt;
}

// A twin of the job's copy, made of hard links into the store. It tells what the job has changed,
// and its links tell the store which files are in use, however the job's folder is deleted.
fs::path twin_in(const fs::path& job_dir) { return job_dir / "shipped"; }

void link_or_copy(const fs::path& stored, const fs::path& path) {
  if (link(stored.c_str(), path.c_str()) == 0) return;
  fs::copy_file(stored, path);
  date_as_shipped(path);
}

}  // namespace

bool is_as_shipped(const fs::path& path, const fs::path& job_dir) {
  if (!is_within(path, copy_in(job_dir))) return false;
  if (!is_folder(twin_in(job_dir))) return is_dated_as_shipped(path);
  const fs::path twin = twin_in(job_dir) / path.lexically_relative(copy_in(job_dir));
  if (fs::is_symlink(path)) return have_same_content(path, twin);
  if (is_folder(path)) return is_folder(twin);
  return is_dated_as_shipped(path) && have_same_content(path, twin);
}

FileStore::~FileStore() {
  if (draft_file_) unlink(draft_.c_str());
}

fs::path FileStore::path_of(const PackedFile& file) const {
  if (!is_job_name(file.key)) throw Error(ErrorKind::Usage, "a file has no valid key");
  return folder_ / file.key;
}

bool FileStore::holds(const PackedFile& file) {
  if (!in_use_) {
    make_directories(folder_);
    in_use_ = Fd(open((folder_ / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    flock(in_use_.get(), LOCK_SH);
  }
  std::error_code missing;
  const fs::path path = path_of(file);
  if (!is_dated_as_shipped(path) || std::cmp_not_equal(fs::file_size(path, missing), file.size))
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
  if (!draft_file_.close_written()) {
    const Error failure = system_error("store " + file.path);
    unlink(draft_.c_str());
    throw Error(failure);
  }
  date_as_shipped(draft_);
  fs::rename(draft_, path_of(file));
}

void FileStore::lay_out(const std::vector<PackedFile>& files, const fs::path& job_dir) {
  const Fd until_laid_out = std::move(in_use_);
  for (const PackedFile& file : files) {
    if (!stays_inside(file.path)) throw Error(ErrorKind::Usage, file.path + " is outside the copy");
    const fs::path own = copy_in(job_dir) / file.path;
    for (const fs::path& path : {own, twin_in(job_dir) / file.path}) {
      make_directories(file.kind == PackedFile::Kind::Folder ? path : path.parent_path());
      if (file.kind == PackedFile::Kind::Link) fs::create_symlink(file.key, path);
      if (file.kind != PackedFile::Kind::File) continue;
      if (file.is_data || path != own) {
        link_or_copy(path_of(file), path);
      } else {
        fs::copy_file(path_of(file), path);
        chmod(path.c_str(), file.executable ? 0700 : 0600);
        date_as_shipped(path);
      }
    }
  }
}

void FileStore::forget_unused() const {
  if (!is_folder(folder_)) return;
  // A session that is shipping forgets them when it has started its job.
  const Fd alone = try_lock(folder_ / ".lock");
  for (const auto& name : alone ? list_directory(folder_) : Strings{}) {
    struct stat about {};
    const fs::path path = folder_ / name;
    if (name == ".lock" || lstat(path.c_str(), &about) != 0 || about.st_nlink > 1) continue;
    const bool is_worth_keeping = name.ends_with(kDataSuffix) && about.st_size > kSmallFile &&
                                  time(nullptr) - about.st_ctim.tv_sec < kKeptForSeconds;
    if (!is_worth_keeping) unlink(path.c_str());
  }
}

}  // namespace muster
