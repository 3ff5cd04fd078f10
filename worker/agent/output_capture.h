#pragma once

#include <list>
#include <string>

#include "common/os/files.h"
#include "common/text/line_joiner.h"
#include "common/text/redactor.h"
#include "jobspec/api/spec.h"
#include "worker/agent/log_file.h"

namespace muster {

// A file, or else our own output, as in a pod, with `prefix` before each line.
struct OutputPlace {
  fs::path log;
  std::string prefix = {};
  std::optional<Bytes> limit = {};
  std::function<void(int, std::string_view)> also = {};    // gets each stream's pieces, as they are
  std::function<void(int, std::string_view)> viewer = {};  // and this one without the secrets
  fs::path copies = {};                                    // a folder for stdout.log and stderr.log
};

// Copies what a process prints to its log, less its secrets, and remembers only the end of it.
class OutputCapture {
 public:
  OutputCapture(const OutputPlace& place, const Redactor& redactor, Pipe pipe = make_pipe());
  // Ends a last line that has no end.
  void finish();

  // The end of stream 0 to give to the process. Close it once the process has started.
  Fd take_write_end() { return std::move(write_end_); }
  // From one of its descendants, into the same log.
  void add_stream(int number, Fd pipe);
  // The process's standard error, where that has a pipe of its own.
  void add_error_stream(Fd pipe);
  void watch(Poller& poller);
  // Copies what is waiting, and returns even if more keeps coming.
  void drain();
  // As a terminal would show them, without blank ones.
  [[nodiscard]] Strings last_lines() const;
  // Why some of it is not in the log; empty if all is.
  [[nodiscard]] std::string error() const;

 private:
  struct Stream {
    int number = 0;
    Fd pipe;
    RedactedStream text;
    bool is_stderr = false;
  };
  void drain(Stream& stream);
  void write(const Stream& stream, std::string_view text);

  const Redactor* redactor_;
  Fd write_end_;
  std::list<Stream> streams_;  // the newest first, since a launcher has the last word
  std::optional<LogFile> log_, stdout_copy_, stderr_copy_;
  LineJoiner joiner_;
  std::function<void(int, std::string_view)> also_, viewer_;
  std::string tail_;
};

}  // namespace muster
