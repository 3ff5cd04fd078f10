#pragma once

#include "common/os/files.h"

namespace muster {

bool is_venv(const fs::path& folder);
bool is_conda_environment(const fs::path& folder);

// Makes in `folder` a small venv that imports the packages of `original`, and installs its own.
void imitate_venv(const fs::path& original, const fs::path& folder);

}  // namespace muster
