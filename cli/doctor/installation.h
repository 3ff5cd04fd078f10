#pragma once

#include "jobspec/api/finding.h"

namespace muster {

// Whether muster's programs belong together, and its home can be used.
Finding check_installation();

}  // namespace muster
