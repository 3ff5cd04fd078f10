#pragma once

#include "common/files.h"
#include "common/network.h"

namespace muster {

struct AgentOptions {
  fs::path job_dir;
  int launch = 1;
  int node = 0;
  std::optional<Endpoint> leader;  // on a cluster, it is found through the launch's directory
  bool rank_zero_reads_input = false;
};

// Runs one node's part of a launch, under a keeper, until the leader dismisses it or is lost.
// Returns the exit code.
int run_agent(const AgentOptions& options);

}  // namespace muster
