#pragma once

// How a sweep's trials share one allocation. A *row* is as many nodes as one trial has, and a
// *slot* is a trial's share of a row.

#include "backends/backend.h"
#include "backends/slurm/allocation.h"
#include "jobspec/api/sweep.h"

namespace muster {

// What a Slurm job asks for on each of its nodes.
struct NodeRequest {
  int cpus = 1;
  int gpus = 0;
  std::optional<Bytes> memory = {};
};

// For `trials` of `job` side by side.
NodeRequest request_for(const JobSpec& job, int trials);

int trials_on_each_node(const SweepSpec& spec);

// Sets `allocation.nodes`, if it is unset, from the sizes of the nodes that `sinfo` lists.
void choose_allocation_size(SweepSpec& spec);
// Of lines of "CPUS GRES". Nothing if none is of use.
std::optional<int> most_trials_on_a_node(const JobSpec& job, std::string_view listing);

// All that there are, in the order in which they are filled: one on each row, and then the next.
std::vector<Slot> slots_in(const Allocation& allocation, const Strings& hosts,
                           const SweepSpec& spec);

}  // namespace muster
