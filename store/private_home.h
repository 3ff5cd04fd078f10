// Whoever can write a home can run commands as its owner: by planting a token, or a job's script.
#pragma once

#include <string>

#include "common/os/files.h"

namespace muster {

// Throws ErrorKind::Usage if the home is another user's, or others may write it. Closes `jobs` to
// others if it is open. A home that does not exist yet passes.
void check_private(const fs::path& home);

// The token in this file, which is made if need be, and closed to others if it is open.
std::string private_token(const fs::path& path);

}  // namespace muster
