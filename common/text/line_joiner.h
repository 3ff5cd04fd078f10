#pragma once

#include <string>
#include <string_view>

#include "common/os/time.h"

namespace muster {

// Turns one process's output, in pieces of any size, into whole lines that can be mixed with other
// processes'. Of a progress bar it gives the last state.
class LineJoiner {
 public:
  explicit LineJoiner(std::string prefix) : prefix_(std::move(prefix)) {}

  // A line is broken at `longest`. With `copy_bars`, a bar that runs on is also given now and then.
  void add(std::string_view piece, std::size_t longest, bool copy_bars, std::string& lines);
  // Gives the last line, if it has no end.
  void finish(std::string& lines);
  // With its prefix; empty if there is none.
  [[nodiscard]] std::string unfinished_line() const;

 private:
  void give(std::string_view raw, std::string& lines);

  std::string prefix_;
  std::string unfinished_;
  Instant given_at_ = now();
};

}  // namespace muster
