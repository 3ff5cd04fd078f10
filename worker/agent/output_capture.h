#pragma once

#include <string>

#include "common/files.h"
#include "common/line_joiner.h"
#include "common/text.h"
#include "jobspec/spec.h"
#include "worker/agent/log_file.h"

namespace muster {

// A file, or else our own output, as in a pod, with `prefix` before each line.
struct OutputPlace {
  fs::path log;
  std::string prefix = {};
  std::optional<Bytes> limit = {};
  std::function<void(std::string_view)> also = {};  // gets each piece too
};

// Copies what a process prints to its log, and remembers only the end of it.
class OutputCapture {
 public:
  explicit OutputCapture(const OutputPlace& place, Pipe pipe = make_pipe());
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
  // Why some of it is not in the log; empty if all is.
  [[nodiscard]] std::string error() const { return log_ ? log_->error() : ""; }

 private:
  Pipe pipe_;
  std::optional<LogFile> log_;
  LineJoiner joiner_;
  std::function<void(std::string_view)> also_;
  std::string tail_;
};

}  // namespace muster
