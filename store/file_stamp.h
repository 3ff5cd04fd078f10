#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>

namespace muster {

// Differs once a file has been written, replaced or deleted, or a folder has gained or lost a name.
struct FileStamp {
  std::uint64_t inode = 0;  // 0: there is no such file
  std::int64_t size = 0, seconds = 0, nanoseconds = 0;

  static FileStamp of(const std::string& path) {
    struct stat about {};
    if (stat(path.c_str(), &about) != 0) return {};
    return {about.st_ino, about.st_size, about.st_ctim.tv_sec, about.st_ctim.tv_nsec};
  }
  bool operator==(const FileStamp&) const = default;
};

}  // namespace muster
