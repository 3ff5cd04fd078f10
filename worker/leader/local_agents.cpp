#include "worker/leader/local_agents.h"

#include <unistd.h>

#include "worker/protocol/agent_exit.h"

namespace muster {

LocalAgents::LocalAgents(const LaunchPlan& plan, const GpuPool& gpus, const Options& options) {
  const JobSpec& spec = plan.job.spec;
  const auto offers = split_machine(spec, "", gpus.ids());
  for (int node = 0; node < spec.nodes; ++node) {
    Spawn agent{.command = {own_program_path(), "node", "--job", plan.dir, "--launch",
                            std::to_string(options.launch), "--index", std::to_string(node),
                            "--leader", formatted("127.0.0.1:{}", options.leader_port)},
                .environment = current_environment(),
                .output = STDERR_FILENO,
                .errors = STDERR_FILENO,
                .inherit = options.locks,
                .signal_when_orphaned = kOrphaned};
    if (node == 0 && options.pass_input) {
      agent.command.emplace_back("--pass-input");
      agent.input = STDIN_FILENO;
    }
    if (!gpus.gpus.empty()) {
      agent.environment["CUDA_VISIBLE_DEVICES"] = join(offers[node].gpus, ",");
      // CUDA numbers GPUs as nvidia-smi does only when it is told to.
      if (!gpus.from_variable) agent.environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
    }
    nodes_[spawn(agent)] = node;
  }
}

bool LocalAgents::reap(Supervisor& supervisor, Moment time) {
  reap_children([&](pid_t pid, ExitStatus exit) {
    const auto agent = nodes_.extract(pid);
    if (agent) supervisor.lose(agent.mapped(), describe_agent_exit(exit), time);
  });
  return !nodes_.empty();
}

}  // namespace muster
