// Locks that the users of one machine share, as ranges of bytes of one open file. Each name has a
// range of its own. Like flock, these locks belong to the open file, so they are inherited, and the
// kernel frees them when its last descriptor is closed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/os/fd.h"

namespace muster {

class LockBoard {
 public:
  // How many bytes each name has.
  static constexpr std::int64_t kLength = std::int64_t{1} << 36;

  // Boards see each other's locks if they have the same file and `scope`.
  LockBoard(Fd file, std::string scope) : file_(std::move(file)), scope_(std::move(scope)) {}
  // On a device, which has no data to lose and which no cleaner of /tmp deletes. Nothing where
  // there is no such device, or it cannot be locked.
  static std::optional<LockBoard> of_machine(std::string scope);

  [[nodiscard]] bool try_lock(const std::string& name, std::int64_t from, std::int64_t to) const;
  // Any number of boards may mark one byte.
  void mark(const std::string& name, std::int64_t at) const;
  void unmark(const std::string& name, std::int64_t at) const;
  // The start of any lock or mark of another board's that lies in [from, to).
  [[nodiscard]] std::optional<std::int64_t> find(const std::string& name, std::int64_t from,
                                                 std::int64_t to) const;

  Fd release() { return std::move(file_); }

 private:
  [[nodiscard]] std::int64_t start_of(const std::string& name) const;

  Fd file_;
  std::string scope_;
};

}  // namespace muster
