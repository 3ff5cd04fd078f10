#pragma once

#include <string>

#include "common/files.h"
#include "common/text.h"

namespace muster {

// Copies what a process prints to its log, and remembers only the end of it.
class OutputCapture {
 public:
  explicit OutputCapture(const fs::path& log);

  // The end to give to the process. Close it once the process has started.
  Fd take_write_end() { return std::move(pipe_.write); }
  // Negative once every writer has gone.
  [[nodiscard]] int fd() const { return pipe_.read.get(); }
  // Copies what is waiting, and returns even if more keeps coming.
  void drain();
  // As a terminal would show them, without blank ones.
  [[nodiscard]] Words last_lines() const;

 private:
  Pipe pipe_ = make_pipe();
  Fd log_;
  std::string tail_;
};

}  // namespace muster
