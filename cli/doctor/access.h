// The checks that `muster doctor` makes from here, before it starts a job.
#pragma once

#include <vector>

#include "cli/service_choice.h"
#include "jobspec/api/finding.h"

namespace muster {

// Runs `check`, and turns an exception into a failure with its fix.
Finding attempt(const std::string& name, const std::string& usual_fix,
                const std::function<std::string()>& check);

Finding check_installation();
Finding check_slurm(const JobSpec& spec);
Finding check_kubernetes(const ClusterOptions& cluster, const std::string& name_space);

}  // namespace muster
