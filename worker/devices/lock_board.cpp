#include "worker/devices/lock_board.h"

#include <fcntl.h>

#include <algorithm>

#include "common/crypto.h"

namespace muster {
namespace {

// Everyone may write to it, and unlike /dev/null it is nobody's pid file.
constexpr const char* kDevice = "/dev/full";

struct flock range(short type, std::int64_t start, std::int64_t length) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length, .l_pid = 0};
}

bool set(const Fd& file, struct flock lock) { return fcntl(file.get(), F_OFD_SETLK, &lock) == 0; }

}  // namespace

std::optional<LockBoard> LockBoard::of_machine(std::string scope) {
  Fd device(open(kDevice, O_RDWR | O_CLOEXEC));
  if (!device || !set(device, range(F_UNLCK, 0, 1))) return std::nullopt;
  return LockBoard(std::move(device), std::move(scope));
}

std::int64_t LockBoard::start_of(const std::string& name) const {
  constexpr std::int64_t kNames = INT64_MAX / kLength;
  return std::stoll(sha256(scope_ + "\n" + name).substr(0, 12), nullptr, 16) % kNames * kLength;
}

bool LockBoard::try_lock(const std::string& name, std::int64_t from, std::int64_t to) const {
  return set(file_, range(F_WRLCK, start_of(name) + from, to - from));
}

void LockBoard::mark(const std::string& name, std::int64_t at) const {
  set(file_, range(F_RDLCK, start_of(name) + at, 1));
}

void LockBoard::unmark(const std::string& name, std::int64_t at) const {
  set(file_, range(F_UNLCK, start_of(name) + at, 1));
}

std::optional<std::int64_t> LockBoard::find(const std::string& name, std::int64_t from,
                                            std::int64_t to) const {
  if (from >= to) return std::nullopt;
  const std::int64_t start = start_of(name);
  struct flock found = range(F_WRLCK, start + from, to - from);
  if (fcntl(file_.get(), F_OFD_GETLK, &found) != 0 || found.l_type == F_UNLCK) return std::nullopt;
  return std::max<std::int64_t>(found.l_start - start, from);
}

}  // namespace muster
