#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>

namespace muster::runtime {

inline constexpr const char* kCopyItAgain = "download or copy it again";

// A file that cannot be used.
class FileError : public std::runtime_error {
 public:
  FileError(const std::filesystem::path& file, const std::string& cause, const std::string& fix)
      : std::runtime_error(file.string() + ": " + cause + "; " + fix) {}
};

}  // namespace muster::runtime
