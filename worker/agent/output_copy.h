#pragma once

#include <thread>

#include "common/os/files.h"

namespace muster {

// While it lives, what this process prints also goes to a log. In a pod, that is the ranks' output.
class OutputCopy {
 public:
  OutputCopy(const fs::path& log, std::int64_t limit);
  OutputCopy(const OutputCopy&) = delete;
  OutputCopy& operator=(const OutputCopy&) = delete;
  ~OutputCopy();

 private:
  Fd original_;
  std::thread copier_;
};

}  // namespace muster
