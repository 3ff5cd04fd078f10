#pragma once

#include "common/doc/value.h"

namespace muster {

// The CustomResourceDefinitions, from the same declaration as everything else.
Value job_crd();
Value sweep_crd();

}  // namespace muster
