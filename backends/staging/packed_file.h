#pragma once

#include "common/doc/reflect.h"
#include "common/os/files.h"

namespace muster {

struct PackedFile {
  enum class Kind { File, Folder, Link };

  std::string path;  // within the copy
  Kind kind = Kind::File;
  std::int64_t size = 0;
  std::string key = {};  // the same only for the same content; a link's target
  bool executable = false;
  bool is_data = false;      // from `ssh.include`: shared between jobs, and read-only
  std::int64_t changed = 0;  // of a result, in seconds since 1970

  static Type describe();
};
const Strings& names_of(PackedFile::Kind);

// Whether `path` is relative, and stays inside the folder that it starts at.
bool stays_inside(const fs::path& path);

}  // namespace muster
