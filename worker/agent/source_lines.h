#pragma once

#include <future>
#include <map>
#include <string>

#include "worker/protocol/process_snapshot.h"

namespace muster {

// The text of the user's lines. A file is read once, when it is first seen, so a later edit does
// not change it, and in a thread of its own, because it may be on the mount that has died.
class SourceLines {
 public:
  explicit SourceLines(std::string working_dir) : working_dir_(std::move(working_dir)) {}
  void fill(ProcessSnapshot& snapshot);
  void fill(Stack& stack);

 private:
  void fill(Frame& frame);

  std::string working_dir_;
  std::map<std::string, std::shared_future<Strings>> files_;
};

}  // namespace muster
