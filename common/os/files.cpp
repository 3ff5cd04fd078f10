#include "common/os/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "common/crypto.h"
#include "common/error.h"
#include "common/os/folder_sync.h"
#include "common/os/late_files.h"
#include "common/text/text.h"

namespace muster {
namespace {

Fd open_private(const fs::path& path, int flags) {
  Fd file(open(path.c_str(), flags | O_CREAT | O_CLOEXEC, 0600));
  if (!file) throw system_error("write " + path.string());
  return file;
}

std::optional<std::string> read_from(const fs::path& path, std::uint64_t offset,
                                     std::size_t limit) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && (errno == ENOENT || errno == ENOTDIR || errno == ESRCH)) return std::nullopt;
  if (!file) throw system_error("read " + path.string());
  if (offset > 0) lseek(file.get(), static_cast<off_t>(offset), SEEK_SET);
  std::string content;
  std::array<char, 65536> buffer;
  while (content.size() < limit) {
    const ssize_t count =
        read(file.get(), buffer.data(), std::min(buffer.size(), limit - content.size()));
    if (count == 0) break;
    if (count > 0) content.append(buffer.data(), count);
    if (count < 0 && errno == ESRCH) return std::nullopt;  // a file of a process that has ended
    if (count < 0 && errno != EINTR) throw system_error("read " + path.string());
  }
  return content;
}

}  // namespace

std::optional<std::string> read_file(const fs::path& path, std::size_t limit) {
  try {
    return read_from(path, 0, limit);
  } catch (const Error&) {
    // Another NFS client may have replaced the file under the first read.
    return read_from(path, 0, limit);
  }
}

std::string read_or_empty(const fs::path& path, std::size_t limit) {
  try {
    return read_file(path, limit).value_or("");
  } catch (const Error&) {
    return {};
  }
}

std::string read_file_at(const fs::path& path, std::uint64_t offset, std::size_t limit) {
  return read_from(path, offset, limit).value_or("");
}

void replace_file(const fs::path& path, std::string_view content, Sync sync) {
  const fs::path draft = path.parent_path() / (".draft-" + random_name(10));
  Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || !write_all(file.get(), content) ||
      (sync == Sync::Yes && fdatasync(file.get()) != 0) || !file.close_written() ||
      rename(draft.c_str(), path.c_str()) != 0) {
    const int cause = errno;
    unlink(draft.c_str());
    errno = cause;
    throw system_error("write " + path.string());
  }
  if (sync == Sync::Yes) sync_folder(path.parent_path());
}

Fd open_for_append(const fs::path& path) { return open_private(path, O_WRONLY | O_APPEND); }

void append_to_file(const fs::path& path, std::string_view content) {
  Fd file = open_for_append(path);
  if (!write_all(file.get(), content) || !file.close_written()) {
    throw system_error("write " + path.string());
  }
}

void make_directories(const fs::path& path) {
  if (path.empty() || is_folder(path)) return;
  if (path.parent_path() != path) make_directories(path.parent_path());
  if (mkdir(path.c_str(), 0700) == 0) return;
  const int cause = errno;
  // Another machine has just made it.
  if (struct stat about{}; cause == EEXIST && lstat(path.c_str(), &about) != 0) await_file(path);
  if (cause == EEXIST && is_folder(path)) return;
  errno = cause;
  throw system_error("create the folder " + path.string());
}

std::vector<std::string> list_directory(const fs::path& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::vector<int> numbered_entries(const fs::path& folder, std::string_view prefix,
                                  std::string_view suffix) {
  std::vector<int> numbers;
  for (const std::string& entry : list_directory(folder)) {
    std::string_view name = entry;
    if (!name.starts_with(prefix)) continue;
    name.remove_prefix(prefix.size());
    if (!name.ends_with(suffix)) continue;
    name.remove_suffix(suffix.size());
    if (const auto number = parse_integer(name)) numbers.push_back(static_cast<int>(*number));
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

bool path_exists(const fs::path& path) { return access(path.c_str(), F_OK) == 0; }

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::optional<Timestamp> modified_at(const fs::path& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat about {};
  if (!file || fstat(file.get(), &about) != 0) return std::nullopt;
  return Timestamp(std::chrono::seconds(about.st_mtim.tv_sec) +
                   Duration(about.st_mtim.tv_nsec / 1'000'000));
}

void touch(const fs::path& path) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (file) futimens(file.get(), nullptr);
}

bool try_lock(const Fd& file) {
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  throw Error(ErrorKind::System, system_error("lock a file").what(),
              "keep muster's state on a file system that supports flock (set MUSTER_HOME)");
}

Fd try_lock(const fs::path& path) {
  Fd file = open_private(path, O_RDWR);
  return try_lock(file) ? std::move(file) : Fd();
}

bool is_locked(const fs::path& path) {
  // Shared, so that two processes that only look do not see each other.
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file && flock(file.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

}  // namespace muster
