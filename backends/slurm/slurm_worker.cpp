#include <unistd.h>

#include <cstdlib>

#include "backends/backend_worker.h"
#include "backends/slurm/allocation.h"
#include "backends/slurm/deputy.h"
#include "backends/slurm/requeue_state.h"
#include "backends/slurm/script.h"
#include "backends/slurm/slurm_platform.h"
#include "backends/slurm/spec.h"
#include "common/os/cpus.h"
#include "common/os/late_files.h"
#include "store/snapshot_view.h"
#include "worker/agent/agent.h"
#include "worker/agent/job_files.h"

namespace muster {
namespace {

// Where a task that srun starts finds its node's number.
constexpr const char* kNodeIndexVariable = "SLURM_NODEID";

Strings words_of(const std::optional<std::string>& text) {
  return split(trim(replace_all(text.value_or(""), "\n", " ")), ' ');
}

// Before any thread is started.
void set_variables_for_srun(const JobSpec& spec) {
  // With one of these, srun passes over --whole.
  for (const char* name :
       {"SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_CPUS_PER_GPU"})
    unsetenv(name);
  for (const auto& [name, value] : container_variables(spec, current_environment()))
    setenv(name.c_str(), value.c_str(), 1);
}

class SlurmWorker : public BackendWorker {
 public:
  std::vector<Option> lead_options() override {
    return {{"--handle", &handle_, "The number of the batch job that this is", "N"},
            {"--restarts", &restarts_, "How often the scheduler has requeued it", "N"},
            {"--hosts", &hosts_, "Its nodes' names, in order", "NAMES"},
            {"--ask", &ask_, "A command that says what the scheduler does to it", "WORDS"},
            {"--requeue", &requeue_, "A command that requeues it", "WORDS"},
            {"--cancel", &cancel_, "A command that cancels it", "WORDS"},
            {"--list-down", &list_down_, "A command that lists its nodes that are down", "WORDS"},
            {"--on-every-node", &on_every_node_, "Lead on node 0, and be the agent on the others"},
            {"--", &launcher_, "A command that runs what follows it on every node", "LAUNCHER..."}};
  }

  std::vector<Subcommand> commands() override {
    return {{"deputy", "Requeue a batch job that loses its first node", deputy_}};
  }

  int lead(LaunchPlan& plan, const LeaderOptions& given) override {
    if (const int node = on_every_node_ ? node_index_from(kNodeIndexVariable) : 0; node > 0) {
      enter_view(plan.dir);
      return run_agent({.job_dir = plan.dir, .node = node, .leader = {}});
    }
    LeaderOptions options = given;
    SlurmCommands commands{words_of(ask_), words_of(requeue_), words_of(cancel_),
                           words_of(list_down_), restarts_.value_or(0)};
    if (handle_) {
      const JobHandle own = handle_of_slurm_job(*handle_, current_environment());
      commands.confine_to(own.handle, own.target());
      commands.job = own.target();
      claim_directory(plan, own);
      if (!can_be_named_to_slurm(plan.dir))
        dup2(open_for_append(fs::path(plan.dir) / "slurm.log").get(), STDERR_FILENO);
      options.launch = commands.restarts + 1;
    }
    if (!on_every_node_ && launcher_.empty()) return lead_on_this_machine(plan, options);
    if (!launcher_.empty()) set_variables_for_srun(plan.job.spec);
    await_submitted_file(JobDirectory(plan.dir).token());
    options.look_every = 500ms;  // The directory is on a file system that many share.
    return muster::lead(plan, options, [&](Recorder& recorder) {
      return std::make_unique<SlurmPlatform>(
          plan, options, SlurmNodes{words_of(hosts_), {launcher_, kNodeIndexVariable}}, commands,
          recorder);
    });
  }

  // On a network file system, it waits a while for those that are missing.
  void await_files(const std::vector<fs::path>& paths) const override {
    for (const fs::path& path : paths) {
      if (!path_exists(path) && may_show_files_late(path) && !await_file(path)) return;
    }
  }

  // Scripts size their data loaders by it, and Slurm sets it only for a step that asks for CPUs.
  void add_variables(Environment& environment) const override {
    if (const auto cpus = lookup(environment, "SLURM_CPUS_ON_NODE"))
      environment.emplace("SLURM_CPUS_PER_TASK", *cpus);
  }

  [[nodiscard]] std::string machine_name() const override {
    return setting("SLURMD_NODENAME").value_or("");
  }

  [[nodiscard]] bool prefers_own_disk() const override { return true; }

  [[nodiscard]] std::vector<int> cpus_of(const JobSpec& spec, const NodePlan& node,
                                         int rank) const override {
    if (slurm_of(spec).cpu_bind != CpuBind::Ranks) return {};
    return share_of(allowed_cpus(), rank - node.first_rank(), node.size());
  }

 private:
  std::optional<std::string> handle_, hosts_, ask_, requeue_, cancel_, list_down_;
  std::optional<int> restarts_;
  Strings launcher_;
  bool on_every_node_ = false;
  DeputyCommand deputy_;
};

}  // namespace

BackendWorker& slurm_worker() {
  static SlurmWorker worker;
  return worker;
}

}  // namespace muster
