// A launch's place with Kueue, Volcano or coscheduling. It holds quota for as long as it exists.
#pragma once

#include "backends/kubernetes/custom_resource.h"
#include "backends/kubernetes/gang.h"

namespace muster {

// In Kueue's words. Empty if it has none yet, or may not be asked.
std::string why_not_admitted(KubernetesApi& api, const JobResource& job, int launch);

// Kueue then lets go of the launch's pods, and deletes any that are left.
void delete_workload(KubernetesApi& api, const std::string& name_space, const std::string& id,
                     int launch);

void create_pod_group(KubernetesApi& api, const JobResource& job, PodGroup group);

}  // namespace muster
