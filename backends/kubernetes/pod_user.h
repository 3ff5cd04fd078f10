#pragma once

#include "common/os/files.h"

namespace muster {

// A pod may run as a user whom its image does not know, or on a read-only root. This sets USER,
// HOME and TMPDIR where programs would fail for want of them, with folders in `scratch`.
void settle_in_as_any_user(const fs::path& scratch);

}  // namespace muster
