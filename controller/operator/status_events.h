#pragma once

#include <vector>

#include "backends/kubernetes/custom_resource.h"

namespace muster {

// What is news in `after`, for `kubectl describe`.
std::vector<Event> events_between(const JobResource& before, const JobStatus& after,
                                  Timestamp time);

Value render_event(const JobResource& job, const Event& event);

}  // namespace muster
