#pragma once

#include <memory>

#include "backends/backend.h"

namespace muster {

// Runs jobs as processes of this machine.
std::unique_ptr<Backend> make_local_backend();

}  // namespace muster
