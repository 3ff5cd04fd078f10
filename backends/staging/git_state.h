#pragma once

#include "jobspec/api/job.h"

namespace muster {

// Sets kGitCommit and kGitChanged as they are for `folder`, and erases what git cannot tell soon.
// As for `git describe --dirty`, a file that git does not track is no change.
void note_git_state(const fs::path& folder, Labels& annotations);

}  // namespace muster
