#pragma once

#include <string>
#include <string_view>

#include "common/files.h"

namespace muster {

// A log of bounded size, in parts (see jobspec/log_parts.h), of which the first and the newest are
// kept. What cannot be written is dropped: a full disk costs the log, and not the training.
class LogFile {
 public:
  LogFile(fs::path path, std::int64_t limit);

  void append(std::string_view text);
  // Why output was last dropped; empty if none has been.
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  void write(std::string_view text);
  bool try_to_write(std::string_view text);
  void begin_next_part();

  fs::path path_;
  std::size_t part_limit_;
  int part_ = 0;
  Fd file_;
  std::size_t size_ = 0;
  std::size_t dropped_ = 0;
  std::string error_;
};

}  // namespace muster
