#pragma once

#include <memory>

#include "backends/backend.h"

namespace muster {

// Runs jobs as processes of this machine.
std::unique_ptr<Backend> make_local_backend();

// For a process that runs in another folder than its submitter.
Environment with_absolute_lease_folder(Environment environment);

}  // namespace muster
