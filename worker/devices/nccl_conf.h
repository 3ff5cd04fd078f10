#pragma once

#include "common/os/environment.h"
#include "common/os/files.h"

namespace muster {

// The variables that NCCL would take from its configuration files, in a process with this
// environment and working directory. It takes only those that the environment lacks.
Strings variables_in_nccl_conf(const Environment& environment, const fs::path& working_dir,
                               const fs::path& site_file = "/etc/nccl.conf");

}  // namespace muster
