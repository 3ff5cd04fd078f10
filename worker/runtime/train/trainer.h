#pragma once

#include "train/dataset.h"
#include "train/options.h"

namespace muster::runtime {

// Joins the job and runs this rank's part of it. Returns the exit code, having said what went
// wrong. It throws only if it cannot join, and then with a message that is fit to show.
int train(const Options& options, const Dataset& dataset);

}  // namespace muster::runtime
