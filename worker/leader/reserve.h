#pragma once

#include <string_view>
#include <vector>

#include "common/os/files.h"

namespace muster {

// Room on a disk that is taken early, for the few files that must be written even when it is full.
// Such a file is written over the room itself, since room that is freed may go to another at once.
class Reserve {
 public:
  // With no room to be had, it stays empty.
  Reserve(const fs::path& stem, int files, std::size_t bytes_each);
  Reserve(const Reserve&) = delete;
  Reserve& operator=(const Reserve&) = delete;
  ~Reserve() { release(); }

  // As replace_file, on the same file system. Returns whether it did.
  bool spend_on(const fs::path& path, std::string_view content);
  void release();

  [[nodiscard]] std::size_t files_left() const { return files_.size(); }
  [[nodiscard]] std::size_t bytes_each() const { return bytes_each_; }

 private:
  std::vector<fs::path> files_;
  std::size_t bytes_each_;
};

}  // namespace muster
