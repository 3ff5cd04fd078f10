#include "backends/staging/packed_file.h"

#include <algorithm>

namespace muster {

MUSTER_ENUM_NAMES(PackedFile::Kind, "File", "Folder", "Link");
MUSTER_RECORD(PackedFile, path, kind, size, key, executable, is_data, changed);

bool stays_inside(const fs::path& path) {
  return path.is_relative() && std::find(path.begin(), path.end(), "..") == path.end();
}

}  // namespace muster
