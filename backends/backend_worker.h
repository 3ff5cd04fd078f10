// The half of a backend that runs on the job's nodes, in muster-agent.
#pragma once

#include "backends/local/local_platform.h"
#include "common/command_line.h"
#include "worker/agent/platform.h"

namespace muster {

// By default, all of a job's nodes are on the leader's machine.
class BackendWorker : public AgentPlatform {
 public:
  // More options of `muster-agent lead`, and more commands of muster-agent.
  virtual std::vector<Option> lead_options() { return {}; }
  virtual std::vector<Subcommand> commands() { return {}; }

  // What `muster-agent lead` does with a plan of this backend. Returns the exit code.
  virtual int lead(LaunchPlan& plan, const LeaderOptions& options) {
    return lead_on_this_machine(plan, options);
  }
};

// registry.cpp defines it.
BackendWorker& worker_of(BackendKind kind);

}  // namespace muster
