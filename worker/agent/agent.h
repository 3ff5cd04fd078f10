#pragma once

#include "common/os/files.h"
#include "common/os/network.h"

namespace muster {

// In a pod's job directory: a link to where a copy of the output is kept, if the job has storage.
constexpr const char* kStoredLogs = "logs";

struct AgentOptions {
  fs::path job_dir;
  int launch = 1;
  int node = 0;
  std::optional<Endpoint> leader;  // on a cluster, it is found through the launch's directory
  bool rank_zero_reads_input = false;
};

// The number of this node, from the variable in which its launcher has put it.
int node_index_from(const std::string& variable);

// Runs one node's part of a launch, under a watchdog, until the leader dismisses it or is lost.
// Returns the exit code.
int run_agent(const AgentOptions& options);

}  // namespace muster
