#pragma once

#include "common/doc/value.h"

namespace muster {

// The JSON Schemas of the two kinds of file, and the reference page.
Value job_schema();
Value sweep_schema();
std::string job_reference();

}  // namespace muster
