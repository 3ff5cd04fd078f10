#pragma once

#include <sys/eventfd.h>

#include <mutex>
#include <utility>
#include <vector>

#include "common/os/fd.h"

namespace muster {

// Hands messages from any thread to one that polls.
template <class Message>
class Mailbox {
 public:
  [[nodiscard]] int fd() const { return bell_.get(); }

  void post(Message message) {
    const std::lock_guard lock(mutex_);
    messages_.push_back(std::move(message));
    eventfd_write(bell_.get(), 1);
  }

  std::vector<Message> take() {
    const std::lock_guard lock(mutex_);
    eventfd_t ignored = 0;
    eventfd_read(bell_.get(), &ignored);
    return std::exchange(messages_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<Message> messages_;
  Fd bell_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
};

}  // namespace muster
