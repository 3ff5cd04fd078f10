#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "common/os/files.h"
#include "worker/protocol/messages.h"

namespace muster {

// Notices the kernel's kills for memory, of which a victim's exit status says only SIGKILL.
class MemoryWatch {
 public:
  MemoryWatch();
  // About once a second.
  void sample();
  // Adds what may have caused a failure that has just happened.
  void describe(ProcessReport& process);

 private:
  struct Kills {
    std::int64_t in_cgroup = 0, on_machine = 0;
  };
  [[nodiscard]] std::string limit() const;

  fs::path cgroup_;
  std::deque<Kills> recent_;
};

}  // namespace muster
