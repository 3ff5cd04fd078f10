// The files that a job cannot start without, which its node may not see yet.
#pragma once

#include "common/os/files.h"
#include "jobspec/api/spec.h"

namespace muster {

// The program, if `command` gives its path, and the script that a Python or a shell is to run.
std::vector<fs::path> files_run_by(const JobSpec& spec);

// For a file that was written before the job was submitted.
void await_submitted_file(const fs::path& path);

}  // namespace muster
