#pragma once

#include <thread>

#include "backends/kubernetes/kept_log.h"
#include "common/os/fd.h"

namespace muster {

// While it lives, all that this process and its children print passes through it, and it holds the
// last of that. The kubelet gets one stream, so its lines are in the same order as these.
class PodOutput {
 public:
  PodOutput();
  PodOutput(const PodOutput&) = delete;
  PodOutput& operator=(const PodOutput&) = delete;
  ~PodOutput() { stop(); }

  // Ends it, and puts what was printed into `log`.
  void finish(KeptLog& log, std::size_t limit);

 private:
  void copy();
  void stop();

  Fd original_;
  Pipe printed_ = make_pipe(), stopping_ = make_pipe();
  std::string text_;
  std::int64_t lines_before_ = 0;
  std::thread copier_;
};

}  // namespace muster
