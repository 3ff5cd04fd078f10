#pragma once

#include <map>
#include <vector>

#include "jobspec/api/records.h"
#include "worker/devices/gpu_lease.h"
#include "worker/leader/agents.h"

namespace muster {

// The agents of a job that runs on this machine, as children of the leader.
class LocalAgents : public Agents {
 public:
  struct Options {
    int launch = 1;
    int leader_port = 0;
    bool pass_input = false;
    // Agents hold these too, so that the job counts as alive, and its GPUs as taken, until the last
    // rank is dead, even if the leader is killed first.
    std::vector<int> locks = {};
  };

  LocalAgents(const LaunchPlan& plan, const GpuPool& gpus, const Options& options);

  bool reap(Supervisor& supervisor, Moment time) override;

 private:
  std::map<pid_t, int> nodes_;
};

}  // namespace muster
