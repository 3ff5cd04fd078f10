// What counts as a checkpoint in a job's `checkpointDir`: any file that is not a logger's.
#pragma once

#include "common/os/files.h"
#include "common/text/text.h"

namespace muster {

bool is_a_loggers(const fs::path& file);

// Their extensions, in order; "" stands for none. Nothing if the folder cannot be read.
std::optional<Strings> kinds_of_checkpoints(const fs::path& folder);

}  // namespace muster
