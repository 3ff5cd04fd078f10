#include "controller/sweeps/placement.h"

#include <algorithm>

#include <unistd.h>

#include "common/os/cpus.h"
#include "worker/devices/gpus.h"

namespace muster {

Machine Machine::this_one(const Environment& environment) {
  return {.cpus = static_cast<int>(allowed_cpus().size()),
          .gpus = static_cast<int>(find_gpus(environment).gpus.size()),
          .memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)};
}

int room_on(const Machine& machine, const SweepSpec& spec) {
  const JobSpec& job = spec.job;
  // Each would take the first GPU.
  if (!spec.search.parallel && !job.gpus_per_rank && machine.gpus > 0) return 1;
  const bool cpus_count = job.cpus_per_rank || (!spec.search.parallel && job.gpus_per_node() == 0);
  std::int64_t room = trials_that_fit(job, cpus_count ? machine.cpus : INT32_MAX, machine.gpus) /
                      job.nodes_with_spares();
  if (job.memory_per_rank)
    room = std::min(room, machine.memory / job.memory_per_rank->count / job.world_size());
  return static_cast<int>(std::clamp<std::int64_t>(room, 1, spec.search.parallel.value_or(1024)));
}

Placement::Placement(Backend& backend, const SweepSpec& spec, Environment environment, int lifeline)
    : options_{.environment = std::move(environment)}, room_(spec.search.parallel.value_or(1)) {
  // Or each trial would start a thread for every core.
  const auto share_cpus = [&](int cpus, int ranks) {
    options_.environment.emplace("OMP_NUM_THREADS", std::to_string(std::max(1, cpus / ranks)));
  };
  if (spec.job.backend.capabilities().runs_here) {
    const Machine machine = Machine::this_one(options_.environment);
    room_ = room_on(machine, spec);
    options_.foreground = {lifeline, false};
    if (room_ > 1) share_cpus(machine.cpus, room_ * spec.job.world_size());
  } else if (spec.shares_an_allocation()) {
    const DividedAllocation allocation = backend.allocations()->divide(spec, options_.environment);
    slots_ = allocation.slots;
    occupants_.resize(slots_.size());
    room_ = static_cast<int>(slots_.size());
    options_.foreground = {-1, false};
    if (room_ > 1) share_cpus(allocation.cpus, room_ * spec.job.world_size());
  }
}

SubmitOptions Placement::options_for(const Trial& trial) {
  SubmitOptions options = options_;
  options.id = trial.id;
  if (slots_.empty()) return options;
  auto slot = std::ranges::find(occupants_, trial.number);
  if (slot == occupants_.end()) slot = std::ranges::find(occupants_, 0);
  if (slot == occupants_.end())
    throw Error(ErrorKind::Unavailable, "no part of the allocation is free");
  *slot = trial.number;
  options.slot = slots_[slot - occupants_.begin()];
  return options;
}

void Placement::release(const std::vector<Trial>& trials) {
  for (int& number : occupants_) {
    if (number > 0 && trials.at(number - 1).has_ended()) number = 0;
  }
}

}  // namespace muster
