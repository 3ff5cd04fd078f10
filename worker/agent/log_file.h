#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "common/os/files.h"

namespace muster {

// A log of bounded size, in parts (see jobspec/api/log_parts.h), of which the first and the newest
// are kept. What cannot be written is dropped: a full disk costs the log, and not the training. It
// is written by disk_queue(), so a disk that stalls holds nothing up.
class LogFile {
 public:
  LogFile(fs::path path, std::int64_t limit);
  LogFile(LogFile&&) = default;
  LogFile& operator=(LogFile&&) = delete;
  ~LogFile();

  void append(std::string_view text);
  // Why output was last dropped; empty if none has been.
  [[nodiscard]] std::string error() const;

 private:
  class Writer;
  std::shared_ptr<Writer> writer_;
};

}  // namespace muster
