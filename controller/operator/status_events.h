#pragma once

#include <vector>

#include "backends/kubernetes/job_resource.h"

namespace muster {

constexpr const char* kRefusedForNow = "Kubernetes refuses the job's pods for now: ";

// What is news in `after`, for `kubectl describe`.
std::vector<Event> events_between(const JobResource& before, const JobStatus& after,
                                  Timestamp time);

Value render_event(const JobResource& job, const Event& event);
Event read_event(const Value& object);

}  // namespace muster
