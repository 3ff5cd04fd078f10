#include <unistd.h>

#include <csignal>

#include "backends/slurm/allocation.h"
#include "backends/slurm/commands.h"
#include "backends/slurm/observation.h"
#include "backends/slurm/outcomes.h"
#include "backends/slurm/script.h"
#include "common/os/late_files.h"
#include "common/os/network.h"
#include "common/sequences.h"
#include "jobspec/plan/rank_environment.h"
#include "jobspec/plan/visible_gpus.h"
#include "store/excluded_nodes.h"
#include "store/sealing.h"

namespace muster {
namespace {

// Locked by the job's `muster run` alone.
fs::path attending(const JobDirectory& directory) { return directory.path() / "attending"; }

// salloc's shell may be on a login node that no compute node can reach, so the leader is the
// step's first task, and not a child of `muster run`.
class AllocationBackend : public Backend {
 public:
  AllocationBackend(const fs::path& home, const SlurmSettings& settings)
      : excluded_(home), queue_(home, settings.poll_interval) {}

  [[nodiscard]] Problems check(const JobSpec& spec, const Environment& environment) const override {
    const Allocation allocation = Allocation::from(environment).value();
    Problems problems = check_container(spec);
    const auto require = [&](const char* field, int needed, int given, const std::string& what) {
      if (needed <= given) return;
      problems.push_back(
          {field,
           formatted("the job needs {}, and allocation {} has {}", what, allocation.number, given),
           "ask for less, or use `muster submit --backend slurm` for an allocation of its own"});
    };
    const int gpus = spec.gpus_per_node(),
              cpus = spec.cpus_per_rank.value_or(0) * spec.ranks_per_node;
    const int nodes = spec.fewest_nodes();
    require("spec.nodes", nodes, allocation.nodes, counted(nodes, "node"));
    require("spec.gpusPerRank", gpus, allocation.gpus_per_node.value_or(gpus),
            counted(gpus, "GPU") + " on each node");
    if (gpus > 0)
      require("spec.cpusPerRank", cpus, allocation.cpus_per_node,
              counted(cpus, "CPU") + " on each node");
    return problems;
  }

  JobHandle submit(const Submission& submission) override {
    const JobDirectory& directory = submission.directory;
    Allocation allocation = Allocation::from(submission.environment).value();
    const LaunchPlan& plan = *submission.plan;
    const LaunchDirectory launch = directory.launch(1);
    make_directories(launch.path());
    if (!plan.job.spec.checkpoint_dir.empty()) make_directories(plan.job.spec.checkpoint_dir);
    const Fd alive = try_lock(launch.alive());
    std::erase_if(attending_, [](const auto& it) { return has_ended(JobDirectory(it.first)); });
    attending_[directory.path()] = try_lock(attending(directory));
    const Fd log = open_for_append(launch.own_log());

    JobHandle handle = handle_of_slurm_job(allocation.number, submission.environment);
    const Strings avoided = submission.slot ? Strings{} : nodes_to_avoid(submission, allocation);
    allocation.nodes -= static_cast<int>(avoided.size());
    Strings command = step_command(submission.spec, allocation, plan.id,
                                   submission.slot ? submission.slot->hosts : Strings{});
    if (!avoided.empty()) {
      command.push_back("--exclude=" + join(avoided, ","));
      append_event(directory.events(), event_of_avoiding(avoided));
    }
    append(command, container_words(plan, agent_program()));
    command.insert(command.end(),
                   {agent_program(), "lead", "--plan", directory.submitted(), "--on-every-node",
                    "--pass-input", "--restarts", std::to_string(allocation.restarts), "--ask",
                    formatted("{} --jobs={}", kAskCommand, handle.target())});
    // The allocation's own options, in its variables, would become the step's.
    Environment environment =
        with_sealed_secrets(clean_for_slurm(submission.environment), submission.spec, directory);
    erase_matching(environment, gpu_variables());
    for (const auto& [name, value] : container_variables(submission.spec, environment))
      environment[name] = value;
    if (submission.slot)
      environment[kFirstGpuVariable] = std::to_string(submission.slot->first_gpu);
    if (allocation.restarts > 0)  // Scripts resume by it, and srun does not set it.
      environment["SLURM_RESTART_COUNT"] = std::to_string(allocation.restarts);
    // SIGTERM makes srun kill its tasks outright, which is right if `muster run` is killed.
    handle.pid = spawn({.command = command,
                        .environment = environment,
                        .directory = directory.path(),
                        .input = submission.foreground->passes_input ? STDIN_FILENO : -1,
                        .output = log.get(),
                        .errors = log.get(),
                        .inherit = {alive.get()},
                        .signal_when_orphaned = SIGTERM});
    return handle;
  }

  Observation observe(const JobDirectory& directory, const JobRecord& job) override {
    using enum Observation::State;
    const LaunchDirectory launch = directory.launch(1);
    const auto heartbeat = last_heartbeat(directory);
    if (is_locked(launch.alive())) {
      return {Active,
              formatted("Waiting for its share of allocation {} to be free.", job.allocation)};
    }
    if (job.host != host_name()) {
      if (is_recent(heartbeat)) return {Active};
      const JobHandle handle = read_record<JobHandle>(directory.handle()).value_or(JobHandle{});
      if (std::string why = why_elsewhere(handle.cluster, queue_); !why.empty())
        return out_of_sight(directory, std::move(why));
      const QueueSnapshot snapshot = queue_.look(heartbeat.value_or(job.submit_time));
      const QueuedJob* entry = snapshot.find(job.allocation, "");
      const bool is_anothers =
          entry != nullptr && !handle.name.empty() && entry->name != handle.name;
      const bool usable =
          snapshot.error.empty() && snapshot.asked_at > job.submit_time && !is_anothers;
      const Observation seen = observe_entry(job.allocation, entry);
      if (usable && (seen.state == Gone || seen.state == Queued))
        return once_seen(directory, job, {Gone, {}, seen.outcome});
      return out_of_sight(directory, formatted("It belongs to a `muster run` on {}.", job.host));
    }
    // Had its `muster run` outlived srun, it would have recorded an ending.
    if (!is_locked(attending(directory)))
      return {
          Gone, {}, Outcome{Phase::Cancelled, "Cancelled, because its `muster run` was killed."}};
    if (heartbeat) {
      return once_seen(
          directory, job,
          {Gone, {}, step_out_of_memory(job.job.spec, read_or_empty(launch.own_log()))});
    }
    return once_seen(
        directory, job,
        {Gone,
         {},
         Outcome::failure({.reason = Reason::LaunchFailed,
                           .message = formatted("srun could not start the job in allocation {}.",
                                                job.allocation),
                           .hint = "Does the allocation still run, and have what the job asks for?",
                           .evidence = log_evidence("srun", launch.own_log())})});
  }

  // Once there is a leader, it sees the request. Until then there is only a waiting srun.
  void cancel(const JobDirectory& directory, const JobRecord& job) override {
    const auto handle = read_record<JobHandle>(directory.handle());
    const bool waiting = !last_heartbeat(directory) && is_locked(directory.launch(1).alive());
    if (waiting && handle && handle->pid && job.host == host_name() &&
        may_be_same_cluster(handle->cluster, queue_.cluster()))
      kill(*handle->pid, SIGTERM);
  }

 private:
  // Of the allocation's, as many as the job can do without.
  [[nodiscard]] Strings nodes_to_avoid(const Submission& submission,
                                       const Allocation& allocation) const {
    const std::vector<ExcludedNode> excluded = excluded_.list(wall_clock());
    const int most = allocation.nodes - submission.spec.fewest_nodes();
    if (excluded.empty() || most <= 0) return {};
    const Strings hosts = allocated_hosts(submission.environment);
    Strings avoided;
    for (const ExcludedNode& it : excluded) {
      if (contains(hosts, it.node) && std::ssize(avoided) < most) avoided.push_back(it.node);
    }
    return avoided;
  }

  static Observation once_seen(const JobDirectory& directory, const JobRecord& job,
                               Observation gone) {
    if (!may_show_files_late(directory.path())) return gone;
    return after_late_files(directory, job.allocation, std::move(gone));
  }

  ExcludedNodes excluded_;
  SlurmQueue queue_;
  std::map<fs::path, Fd> attending_;
};

}  // namespace

std::unique_ptr<Backend> make_allocation_backend(const fs::path& home,
                                                 const SlurmSettings& settings) {
  return std::make_unique<AllocationBackend>(home, settings);
}

}  // namespace muster
