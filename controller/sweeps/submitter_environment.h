// All of a sweep's trials run in its submitter's environment, whichever shell resumes it.
#pragma once

#include "common/os/environment.h"
#include "store/job_directory.h"

namespace muster {

// Of a secret, only the name is stored.
void store_environment(const JobDirectory& directory, const JobSpec& job, Environment environment);

// The secrets, and what belongs to a login, come from `own`. Throws ErrorKind::Usage if it lacks
// one.
Environment restore_environment(const JobDirectory& directory, const JobSpec& job, Environment own);

}  // namespace muster
