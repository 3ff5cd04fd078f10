#pragma once

#include "jobspec/api/records.h"
#include "worker/leader/slurm_control.h"

namespace muster {

// A launch whose nodes came from a scheduler. The leader is on the first.
struct Cluster {
  Strings hosts = {};     // if known
  Strings launcher = {};  // see ClusterAgents
  SlurmCommands scheduler = {};
};

struct PodFacts {
  std::string master;  // the first pod's DNS name
  bool host_network = false;
  bool lacks_storage = false;
};

struct LeaderOptions {
  int launch = 1;
  int alive = -1;  // the lock that says so; only the end of the process closes it
  Fd lifeline;     // see StopRequests
  bool pass_input = false;
  std::optional<Cluster> cluster = {};
  std::optional<PodFacts> pod = {};
};

// Runs one launch to its end, and records how it ended. Returns the exit code that `muster run`
// would.
int lead(const LaunchPlan& plan, LeaderOptions options);

}  // namespace muster
