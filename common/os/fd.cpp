#include "common/os/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "common/error.h"

namespace muster {

void Fd::close() {
  if (fd_ >= 0) ::close(std::exchange(fd_, -1));
}

bool Fd::close_written() { return ::close(std::exchange(fd_, -1)) == 0; }

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw system_error("create a pipe");
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return {Fd(ends[0]), Fd(ends[1])};
}

bool write_all(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t written = write(fd, data.data(), data.size());
    if (written >= 0) {
      data.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd writable{.fd = fd, .events = POLLOUT, .revents = 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

ReadResult read_some(int fd, std::string& into) {
  std::array<char, 65536> buffer;
  const ssize_t count = read(fd, buffer.data(), buffer.size());
  if (count > 0) {
    into.append(buffer.data(), count);
    return ReadResult::Data;
  }
  return count < 0 && (errno == EAGAIN || errno == EINTR) ? ReadResult::Empty : ReadResult::Closed;
}

void ensure_standard_streams() {
  for (int fd = 0; fd < 3; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

void Poller::watch(int fd, std::function<void()> on_readable) {
  if (fd >= 0) watched_.emplace_back(fd, std::move(on_readable));
}

void Poller::wait_until(Instant deadline) {
  std::vector<pollfd> fds;
  fds.reserve(watched_.size());
  for (const auto& [fd, handler] : watched_) {
    fds.push_back({.fd = fd, .events = POLLIN, .revents = 0});
  }
  const Duration timeout = std::clamp<Duration>(deadline - now(), 0ms, 1h);
  if (poll(fds.data(), fds.size(), static_cast<int>(timeout.count())) <= 0) return;
  for (std::size_t i = 0; i < fds.size(); ++i) {
    if (fds[i].revents != 0) watched_[i].second();
  }
}

}  // namespace muster
