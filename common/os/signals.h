#pragma once

#include <initializer_list>
#include <vector>

#include "common/os/fd.h"

namespace muster {

// Turns signals into something to poll. Make it before any thread, so that all have them blocked.
class Signals {
 public:
  explicit Signals(std::initializer_list<int> numbers);

  [[nodiscard]] int fd() const { return fd_.get(); }
  // Those that arrived since the last call.
  std::vector<int> take();

 private:
  Fd fd_;
};

// Whether a blocked signal has come. It stays for whoever takes it.
bool is_pending(int signal);

}  // namespace muster
