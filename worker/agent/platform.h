#pragma once

#include "common/os/spawn.h"
#include "worker/protocol/messages.h"

namespace muster {

// What an agent does differently on each backend.
class AgentPlatform {
 public:
  virtual ~AgentPlatform() = default;

  // Before the agent first uses these files, which its node may not see yet.
  virtual void await_files(const std::vector<fs::path>& /*paths*/) const {}
  // To what `setup` and the ranks inherit.
  virtual void add_variables(Environment& /*environment*/) const {}
  // Before `setup`. It may add GPUs that cannot be listed, and throws if the node cannot run the
  // job.
  virtual void check_node(const JobSpec& /*spec*/, const Environment& /*environment*/,
                          Strings& /*gpus*/) const {}
  // Empty: all of the agent's.
  [[nodiscard]] virtual std::vector<int> cpus_of(const JobSpec& /*spec*/, const NodePlan& /*node*/,
                                                 int /*rank*/) const {
    return {};
  }
  // The scheduler's name for this machine. Empty if no later launch could avoid it.
  [[nodiscard]] virtual std::string machine_name() const { return {}; }
  // Whether the job's directory is on storage that many nodes share, and should be spared.
  [[nodiscard]] virtual bool prefers_own_disk() const { return false; }
  // Whether a signal to the agent means that its node is being taken away.
  [[nodiscard]] virtual bool is_evicted_by_signals() const { return false; }

  // Better advice than the usual, if there is any.
  [[nodiscard]] virtual std::optional<std::string> fix_for_missing_program() const { return {}; }
  [[nodiscard]] virtual std::optional<std::string> hint_for_checkpoint_dir() const { return {}; }
};

// backends/registry.cpp defines it.
const AgentPlatform& agent_platform_of(BackendKind kind);

}  // namespace muster
