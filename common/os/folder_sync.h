#pragma once

#include "common/os/files.h"

namespace muster {

// Makes the names in a folder outlast a loss of power. Syncing a file does not do that for its
// name.
void sync_folder(const fs::path& folder);

// As make_directories, and each folder that it makes outlasts a loss of power.
void make_lasting_directories(const fs::path& path);

}  // namespace muster
