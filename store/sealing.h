// Slurm sends a batch script and its environment over the network in the clear, and keeps both. So
// the job and its secrets go encrypted with the token in the job's directory.
#pragma once

#include "common/os/environment.h"
#include "store/job_directory.h"

namespace muster {

// Moves the variables that hold secrets into one. Those that Slurm or a container's runtime may
// need stay.
Environment with_sealed_secrets(Environment environment, const JobSpec& spec,
                                const JobDirectory& directory);
// Puts them back into this process's environment. Call it before any thread is started.
void unseal_secrets(const JobDirectory& directory);

// For a script that holds a LaunchPlan, on one line.
std::string with_sealed_plan(std::string script, const JobDirectory& directory);

struct SealedPlan {
  int format = kFormat;
  std::string dir;
  std::string sealed;

  [[nodiscard]] LaunchPlan unseal() const;
  static Type describe();
};

}  // namespace muster
