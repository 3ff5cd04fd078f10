#pragma once

#include "options.h"
#include "placement.h"

namespace muster::runtime {

// Runs this rank's part of the job. What it throws has a message that is fit to show.
void train(const Options& options, const Placement& placement);

}  // namespace muster::runtime
