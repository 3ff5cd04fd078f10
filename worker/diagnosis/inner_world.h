// Ranks that the job's command starts by itself, and that the job did not count: those of mp.spawn,
// elastic_launch or Ray Train under one rank.
#pragma once

#include <memory>
#include <vector>

#include "worker/protocol/messages.h"

namespace muster {

// The job as it would be with `launch: node` and that many ranks.
struct InnerWorld {
  JobSpec spec;
  Topology topology;
  std::vector<const ProcessSnapshot*> processes;
};

// Null unless the node has a process for each rank of one such world.
std::shared_ptr<const InnerWorld> find_inner_world(const JobSpec& spec, const Topology& topology,
                                                   const NodeReport& report);

}  // namespace muster
