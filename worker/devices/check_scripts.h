// The programs in worker/python/checks, which are built in, and are run with `python -c`.
#pragma once

#include "common/os/environment.h"

namespace muster {

const char* nvml_script();
const char* pair_script();

// Empty if there is none.
std::string python_in_path(const Environment& environment);

}  // namespace muster
