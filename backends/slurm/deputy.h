// With --no-kill, Slurm lets a batch job run on after its first node is lost, with no script, until
// its time is up. So a deputy on each other node has it requeued.
#pragma once

#include "backends/slurm/slurm_control.h"
#include "common/command_line.h"
#include "jobspec/api/records.h"

namespace muster {

// In a step of their own, outside the job's container, which has no Slurm commands.
void start_deputies(const LaunchPlan& plan, const Strings& hosts, const SlurmCommands& commands);

class DeputyCommand : public Command {
 public:
  std::vector<Option> options() override;
  int run() override;

 private:
  std::string directory_, job_, first_host_;
  std::optional<int> restarts_;
  bool may_requeue_ = false;
};

}  // namespace muster
