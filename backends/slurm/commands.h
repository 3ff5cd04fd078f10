#pragma once

#include <string>

#include "common/os/process.h"

namespace muster {

// Without what would change the meaning of Slurm's commands: the variables of a job that we are
// in, and those that stand for options.
Environment clean_for_slurm(Environment environment);

// Returns its output. Throws ErrorKind::Unavailable if Slurm did not answer, in which case it may
// have acted even so, and ErrorKind::Usage if it refused or the command is missing.
std::string run_slurm(const Spawn& command);
std::string run_slurm(const Strings& command);

// Those of the allocation that `environment` is in.
Strings allocated_hosts(const Environment& environment);

}  // namespace muster
