#pragma once

#include <optional>
#include <string>

#include "jobspec/api/records.h"

namespace muster {

// The Slurm job that a process is in, as its environment tells.
struct Allocation {
  std::string number;
  int nodes = 1;
  int cpus_per_node = 1;  // on the node with the fewest
  std::optional<int> gpus_per_node = {};
  int restarts = 0;
  // Under `srun`, whose step holds resources that no other step can have to itself.
  bool in_step = false;
  bool gpus_are_per_task = false;

  static std::optional<Allocation> from(const Environment& environment);
};

// srun, with the options that give the job its part of the allocation. On given `hosts`, it sees
// all of their GPUs.
Strings step_command(const JobSpec& spec, const Allocation& allocation, const std::string& name,
                     const Strings& hosts = {});

// For the Slurm job `number`, from within it.
JobHandle handle_of_slurm_job(const std::string& number, const Environment& environment);

// Each is NAME@CONTROLLER, NAME, or empty if it is not known.
bool may_be_same_cluster(const std::string& one, const std::string& other);

}  // namespace muster
