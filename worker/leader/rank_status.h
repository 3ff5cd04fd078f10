// From what the agents report to what the job's status shows.
#pragma once

#include "worker/protocol/messages.h"

namespace muster {

// Sets the ranks, and the step and metrics if any rank has reported them. There is a report for
// each node of the topology, null until the node has started its ranks.
void show_ranks(const JobSpec& spec, const Topology& topology,
                const std::vector<const NodeReport*>& reports, JobStatus& status);

}  // namespace muster
