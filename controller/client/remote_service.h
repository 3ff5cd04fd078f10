#pragma once

#include "controller/service.h"

namespace muster {

// The service of the `muster serve` at `url`.
std::unique_ptr<Service> make_remote_service(const std::string& url);

}  // namespace muster
