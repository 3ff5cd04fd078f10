// Tells a snapshot as it was made from what its job has written to it since.
#pragma once

#include "backends/staging/packer.h"

namespace muster {

// `dir` is a job's or a sweep's directory, whose copy is now whole.
void mark_as_copied(const fs::path& dir);

// Whether its copy holds anything that was not put there by muster. In doubt, it does.
bool copy_has_results(const fs::path& dir);

// Whether `dir` has a copy in which the code can be told from the results.
bool can_copy_again(const fs::path& dir);
// Replaces the code in `packing` with that in `dir`'s copy. What git ignores stays as it is today.
void use_code_of(const fs::path& dir, Packing& packing);

}  // namespace muster
