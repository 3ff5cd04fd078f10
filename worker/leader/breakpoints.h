// What a job's status says of ranks that are in a debugger.
#pragma once

#include "worker/protocol/messages.h"

namespace muster {

Breakpoint breakpoint_of(const JobSpec& spec, const std::string& job_id, const PausedRank& paused);

// Empty if no rank is in one.
std::string breakpoint_message(const JobSpec& spec, const std::string& job_id,
                               const std::vector<const NodeReport*>& reports);

}  // namespace muster
