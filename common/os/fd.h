#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/os/time.h"

namespace muster {

// An open descriptor with one owner. Everything here is opened close-on-exec.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    const Fd replaced(std::exchange(fd_, std::exchange(other.fd_, -1)));
    return *this;
  }
  ~Fd() { close(); }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  void close();
  // For a file that was written. NFS may report a failed write only now; errno then says why.
  [[nodiscard]] bool close_written();

 private:
  int fd_ = -1;
};

struct Pipe {
  Fd read, write;
};

// The read end never blocks.
Pipe make_pipe();

// False if it could not all be written; errno says why.
bool write_all(int fd, std::string_view data);

enum class ReadResult { Data, Empty, Closed };
// Appends up to 64 KiB to `into`.
ReadResult read_some(int fd, std::string& into);

// Opens /dev/null on any of the first three descriptors that is closed, so no file takes its place.
void ensure_standard_streams();

// One round of waiting for several descriptors.
class Poller {
 public:
  // A negative `fd` is ignored. The handler also runs when the other end has closed.
  void watch(int fd, std::function<void()> on_readable);
  // Waits until one is readable or the deadline passes, then runs the handlers of those that are.
  void wait_until(Instant deadline);

 private:
  std::vector<std::pair<int, std::function<void()>>> watched_;
};

}  // namespace muster
