#pragma once

#include "common/value.h"

namespace muster {

// The TrainingJob CustomResourceDefinition, from the same declaration as everything else.
Value job_crd();

}  // namespace muster
