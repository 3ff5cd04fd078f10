#pragma once

#include <string>
#include <vector>

#include "jobspec/plan/topology.h"

namespace muster {

// What a node has to offer. Nodes with the same host are on one machine.
struct NodeOffer {
  std::string host;
  Strings gpus;
  std::string gpu_fault = {};  // why its GPUs cannot be listed
  bool is_stand_in = false;    // for a node that nobody has looked at yet
};

// Whether ranks get GPUs, and some of those on offer are MIG instances.
bool uses_mig(const JobSpec& spec, const std::vector<NodeOffer>& offers);

// One offer for each node of the attempt. Throws ErrorKind::Usage if a node has too few GPUs.
Topology plan_ranks(const JobSpec& spec, const std::vector<NodeOffer>& offers);

// The nodes of a job that is all on one machine. Each gets its own part of `gpus`, or sees them all
// if the job does not ask for any.
std::vector<NodeOffer> split_machine(const JobSpec& spec, const std::string& host,
                                     const Strings& gpus, bool with_spares = false);

// For a sweep's trials side by side.
int cpus_per_node(const JobSpec& job);
int trials_on_one_gpu(const JobSpec& job);
// How many fit on a node. 0 if not even one does.
int trials_that_fit(const JobSpec& job, int cpus, int gpus);

}  // namespace muster
