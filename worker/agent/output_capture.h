#pragma once

#include <string>

#include "common/files.h"
#include "common/line_joiner.h"
#include "common/text.h"

namespace muster {

// A file, or else our own output, as in a pod, with `prefix` before each line.
struct OutputPlace {
  fs::path log;
  std::string prefix = {};
};

// Copies what a process prints to its log, and remembers only the end of it.
class OutputCapture {
 public:
  explicit OutputCapture(const OutputPlace& place);
  // Ends a last line that has no end.
  void finish();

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
  LineJoiner joiner_;
  std::string tail_;
};

}  // namespace muster
