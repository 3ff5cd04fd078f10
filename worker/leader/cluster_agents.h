#pragma once

#include "common/os/background.h"
#include "common/os/mailbox.h"
#include "store/job_directory.h"
#include "worker/leader/agents.h"

namespace muster {

struct NodeLauncher {
  Strings command = {};             // runs the words after it once on each node
  std::string index_variable = {};  // in which it gives each its node's number
};

// Agents on other machines, which find the leader and leave word through the launch's directory.
class ClusterAgents : public Agents {
 public:
  // Without a launcher, the other nodes' agents are already started, and only this node's is ours
  // to start.
  ClusterAgents(const LaunchPlan& plan, const LaunchFacts& launch, NodeLauncher launcher,
                bool pass_input);

  bool reap(Supervisor& supervisor, Moment time) override;
  [[nodiscard]] bool has_external_agents() const override { return launcher_name_.empty(); }
  [[nodiscard]] bool are_all_here() const override { return false; }

 private:
  LaunchDirectory directory_;
  int nodes_;
  Duration node_timeout_;
  std::string launcher_name_;
  pid_t child_ = 0;
  std::shared_ptr<Mailbox<std::pair<int, NodeNote>>> notes_;
  Periodic looking_;
};

}  // namespace muster
