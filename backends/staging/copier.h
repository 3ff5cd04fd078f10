#pragma once

#include "backends/staging/packer.h"

namespace muster {

// Files keep their dates and modes, and share their blocks where the file system can.
void copy_packed(const std::vector<Packed>& files, const fs::path& root);

// Whether a copy of `file` in `folder` would share its blocks, and so cost nothing.
bool can_clone(const fs::path& file, const fs::path& folder);

}  // namespace muster
