#include "worker/leader/cluster_agents.h"

#include <unistd.h>

#include <set>

#include "worker/protocol/agent_exit.h"

namespace muster {
namespace {

constexpr Duration kLookEvery = 1s;
constexpr Duration kTimeToFindNote = 2s;

using Notes = Mailbox<std::pair<int, NodeNote>>;

std::function<void()> look_for_notes(const LaunchDirectory& directory, int nodes,
                                     std::shared_ptr<Notes> notes) {
  return [directory, nodes, notes = std::move(notes), read = std::set<int>()]() mutable {
    for (const int node : directory.nodes_with_notes()) {
      if (node >= nodes || read.contains(node)) continue;
      // If it cannot be read, the node's silence will tell the same, later.
      auto note = read_if_valid<NodeNote>(directory.node_note(node));
      if (!note) continue;
      read.insert(node);
      notes->post({node, std::move(*note)});
    }
  };
}

}  // namespace

ClusterAgents::ClusterAgents(const LaunchPlan& plan, const LaunchFacts& launch,
                             NodeLauncher launcher, bool pass_input)
    : directory_(JobDirectory(plan.dir).launch(launch.number)),
      nodes_(launch.granted_nodes.value_or(plan.job.spec.nodes_with_spares())),
      node_timeout_(plan.job.spec.failure_policy.node_timeout),
      launcher_name_(launcher.command.empty() ? "" : fs::path(launcher.command[0]).filename()),
      notes_(std::make_shared<Notes>()),
      looking_(kLookEvery, look_for_notes(directory_, nodes_, notes_)) {
  const Fd log = open_for_append(directory_.own_log());
  Spawn request{.command = std::move(launcher.command),
                .environment = current_environment(),
                .directory = plan.dir,
                .input = pass_input ? STDIN_FILENO : -1,
                .output = log.get(),
                .errors = log.get(),
                .signal_when_orphaned = launcher_name_.empty() ? kOrphaned : SIGTERM};
  request.command.insert(request.command.end(),
                         {own_program_path(), "node", "--job", plan.dir, "--launch",
                          std::to_string(launch.number), "--index", "0"});
  if (!launcher_name_.empty())
    request.command.insert(request.command.end(), {"--index-from", launcher.index_variable});
  if (!plan.job.spec.backend.capabilities().has_job_directory)
    request.output = request.errors = STDOUT_FILENO;
  if (pass_input) request.command.emplace_back("--pass-input");
  child_ = spawn(request);
}

bool ClusterAgents::reap(Supervisor& supervisor, Moment time) {
  std::optional<ExitStatus> ended;
  reap_children([&](pid_t pid, ExitStatus exit) {
    if (pid == child_) ended = exit;
  });
  if (ended) looking_.run_now(kTimeToFindNote);
  for (const auto& [node, note] : notes_->take()) {
    if (note.verdict) supervisor.fail_roll_call(*note.verdict, time, node);
    supervisor.lose(node, note.how, time);
  }
  if (!ended) return child_ != 0;
  child_ = 0;
  if (launcher_name_.empty()) {
    supervisor.lose(0, describe_agent_exit(*ended, node_timeout_), time);
    return false;
  }
  supervisor.fail_roll_call({.reason = Reason::LaunchFailed,
                             .message = formatted("{} {} before the job's nodes were ready.",
                                                  launcher_name_, ended->describe()),
                             .hint = "Every node must see muster-agent and the job's directory.",
                             .evidence = log_evidence(launcher_name_, directory_.own_log())},
                            time);
  for (int node = 0; node < nodes_; ++node) {
    supervisor.lose(node, formatted("is gone: {} {}", launcher_name_, ended->describe()), time);
  }
  return false;
}

}  // namespace muster
