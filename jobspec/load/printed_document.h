#pragma once

#include "common/doc/value.h"

namespace muster {

// Makes a job file of what `kubectl get` or `muster status` prints: takes the one item of a list,
// and drops what a cluster or muster added for the run that it describes. Throws InvalidDocument
// for a list of several.
void strip_printed_document(Value& document);

}  // namespace muster
