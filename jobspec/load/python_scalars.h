// muster reads a bare `off` or `100_000` as text, so that a command gets it as it is spelled. What
// is written into `configFile` is for PyYAML, and must mean what PyYAML would read in the job file.
#pragma once

#include "common/doc/value.h"

namespace muster {

// Takes a job or a sweep that was read with Scalars::AsPyYaml. The scalars that only PyYAML knows
// become booleans and numbers where they go into `configFile`, and text everywhere else.
void settle_python_scalars(Value& document);

}  // namespace muster
