#pragma once

#include "backends/cluster_client.h"
#include "controller/service.h"

namespace muster {

// The service over a backend that keeps its own jobs and sweeps.
std::unique_ptr<Service> make_cluster_service(std::shared_ptr<ClusterClient> cluster);

}  // namespace muster
