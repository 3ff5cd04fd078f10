// From Kubeflow's PyTorchJob (kubeflow.org/v1) to a TrainingJob.
#pragma once

#include <string>
#include <string_view>

#include "common/doc/value.h"
#include "common/text/text.h"

namespace muster {

struct Imported {
  Value job;      // in the strict form that the CRD takes
  Strings notes;  // "FIELD: what became of it", for all that was not carried over as it was
};

// The PyTorchJob among a file's documents. Each of the others gets a note.
Value find_pytorchjob(std::string_view bytes, const std::string& source, Strings& notes);

// `entrypoint`, unless it is empty, takes the place of the container's `command`. Throws
// InvalidDocument.
Imported import_pytorchjob(const Value& manifest, const Strings& entrypoint);

}  // namespace muster
