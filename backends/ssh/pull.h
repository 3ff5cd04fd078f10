#pragma once

#include "backends/backend.h"
#include "backends/ssh/ssh_link.h"

namespace muster {

// It replaces only what an earlier pull of the same job brought. Anything else that is in the way
// gets another name.
Pulled pull_results(SshLink& link, const std::string& id, const fs::path& folder);

}  // namespace muster
