#pragma once

#include <cstdlib>
#include <string>
#include <string_view>

#include "common/error.h"
#include "common/os/files.h"

namespace muster {

// An empty folder that is removed with all it holds.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = fs::temp_directory_path() / "muster-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw system_error("create a temporary folder");
    path_ = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

  // Makes the folders on the way, and returns the file's path.
  fs::path write(const fs::path& name, std::string_view content) const {
    make_directories((path_ / name).parent_path());
    replace_file(path_ / name, content);
    return path_ / name;
  }

 private:
  fs::path path_;
};

}  // namespace muster
