#pragma once

#include <memory>

#include "backends/backend.h"

namespace muster {

// Checks, plans and renders. A job on Kubernetes has no directory: it is submitted as a resource,
// and the operator runs it.
std::unique_ptr<Backend> make_kubernetes_backend();

}  // namespace muster
