// Smaller forms of a status, for places in Kubernetes that have little room.
#pragma once

#include <string>

#include "jobspec/api/records.h"

namespace muster {

// For the resource: a few dozen ranks with the culprits among them, and the last attempts.
void summarise(JobStatus& status);

// What a launch needs of those before it.
JobStatus handover(JobStatus status);

// JSON of at most 4,096 bytes. Detail goes first, and the verdict's own words last.
std::string termination_message(LaunchReport report);

}  // namespace muster
