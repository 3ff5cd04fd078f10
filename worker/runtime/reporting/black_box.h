#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "reporting/diary.h"

namespace muster::runtime {

// A file in memory with the latest calls, which the agent reads if the rank is killed or frozen.
class BlackBox {
 public:
  BlackBox();  // Throws std::system_error.

  [[nodiscard]] const Descriptor& file() const { return file_; }
  void note(const Diary& diary, const CallEntry& entry);

 private:
  struct Known {
    CallEntry entry;
    std::string text;
  };
  const std::string& template_for(const Diary& diary, CallEntry entry);

  Descriptor file_;
  std::shared_ptr<std::byte> slots_;
  std::vector<Known> known_;  // Making JSON takes longer than a small all-reduce.
};

}  // namespace muster::runtime
