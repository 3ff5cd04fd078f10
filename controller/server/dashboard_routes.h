#pragma once

#include "controller/server/routes.h"

namespace muster {

// The dashboard's page and its assets, which are built in. They hold nothing of any job.
std::vector<Route> dashboard_routes();

}  // namespace muster
