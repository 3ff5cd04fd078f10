#pragma once

#include "common/os/fd.h"
#include "worker/protocol/process_snapshot.h"

namespace muster {

// On which a probe's faulthandler dumps a stack. See worker/python/muster_probe/link.py.
constexpr int kStackSignal = 55;

// The file in memory that a probe shares with its agent, and that outlives a crash.
class BlackBox {
 public:
  explicit BlackBox(Fd file) : file_(std::move(file)) {}

  // Adds the calls that the process made after its last message.
  void add_calls(ProcessSnapshot& snapshot) const;
  // Of a C++ rank, which keeps it where a Python rank has its dump.
  [[nodiscard]] std::optional<Stack> latest_place() const;
  // What faulthandler has written, and is not forgotten.
  [[nodiscard]] Strings dump() const;
  // But for that of a crash.
  void forget_dump();

 private:
  [[nodiscard]] std::string read(std::size_t offset, std::size_t size) const;

  Fd file_;
  std::size_t dump_read_ = 0;
};

}  // namespace muster
