#pragma once

#include "common/os/files.h"

namespace muster {

// By their names alone. A folder is within itself.
bool is_within(const fs::path& path, const fs::path& folder);

// Where a write to the absolute `path` would land, with every link followed. Unlike
// fs::weakly_canonical, it also follows a link to something that does not exist yet.
fs::path final_target(const fs::path& path);

// Two plain files with the same bytes, or two links with the same text.
bool have_same_content(const fs::path& one, const fs::path& other);

}  // namespace muster
