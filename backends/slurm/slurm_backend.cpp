#include <algorithm>
#include <map>
#include <mutex>

#include "backends/slurm/commands.h"
#include "backends/slurm/doctor_checks.h"
#include "backends/slurm/node_choice.h"
#include "backends/slurm/observation.h"
#include "backends/slurm/options.h"
#include "backends/slurm/script.h"
#include "backends/slurm/slots.h"
#include "common/os/late_files.h"
#include "common/sequences.h"
#include "jobspec/plan/visible_gpus.h"
#include "store/excluded_nodes.h"
#include "store/sealing.h"

namespace muster {
namespace {

fs::path slurm_log(const JobDirectory& directory) { return directory.path() / "slurm.log"; }

// Written before sbatch runs, for a job whose submitter dies before it has the handle.
fs::path cluster_note(const JobDirectory& directory) { return directory.path() / "cluster"; }

// What sbatch was given as --clusters, if anything. That is how the job is reached afterwards too.
fs::path clusters_note(const JobDirectory& directory) { return directory.path() / "clusters"; }

// For --clusters. Empty for a job that was submitted to the cluster of its login node.
std::string route_to(const JobDirectory& directory, const JobRecord& job,
                     const std::optional<JobHandle>& handle) {
  std::string asked =
      read_file(clusters_note(directory)).value_or(clusters_of(slurm_of(job.job.spec), {}));
  if (asked.empty() || !handle || handle->cluster.empty()) return asked;
  return handle->cluster.substr(0, handle->cluster.find('@'));
}

std::string name_in_slurm(const JobDirectory& directory, const JobHandle& handle) {
  return handle.name.empty() ? directory.path().filename().string() : handle.name;
}

// Clusters may have one name, and a cluster gives its numbers out again. A job can be renamed.
bool is_entry_of(const JobDirectory& directory, const JobHandle& handle, const QueuedJob& entry) {
  return entry.name == name_in_slurm(directory, handle) ||
         entry.folder == directory.path().filename();
}

Environment job_environment(const JobSpec& spec, const Environment& submitter) {
  Environment environment = clean_for_slurm(submitter);
  erase_matching(environment, gpu_variables());  // This machine's GPUs are not the nodes'.
  // Sites tell users to set these, and they may fill in what the job leaves open.
  const SlurmSpec& slurm = slurm_of(spec);
  const auto keep = [&](const char* variable, const char* option, const std::string& field) {
    const auto given = [&](const std::string& it) {
      return SbatchOption::parse(it).name == option;
    };
    const auto value = lookup(submitter, variable);
    if (value && field.empty() && std::none_of(slurm.options.begin(), slurm.options.end(), given)) {
      environment[variable] = *value;
    }
  };
  keep("SBATCH_PARTITION", "--partition", slurm.partition);
  keep("SBATCH_ACCOUNT", "--account", slurm.account);
  keep("SBATCH_QOS", "--qos", slurm.qos);
  keep("SBATCH_RESERVATION", "--reservation", "");
  return environment;
}

// A site's wrapper may print more than the number, and --clusters adds ";cluster".
std::optional<JobHandle> read_receipt(const std::string& output, const std::string& cluster) {
  const Strings lines = split(trim(output), '\n');
  const Strings parts = split(lines.empty() ? "" : lines.back(), ';');
  if (parts.empty() || !parse_integer(parts[0])) return std::nullopt;
  return JobHandle{.handle = parts[0],
                   .cluster = cluster.empty() && parts.size() > 1 ? parts[1] : cluster};
}

Outcome never_reported(const JobDirectory& directory, const QueuedJob& job) {
  return Outcome::failure(
      {.reason = Reason::LaunchFailed,
       .message = formatted("Slurm job {} ended {} ({}) before its leader could report anything.",
                            job.number, job.state, job.reason),
       .hint = "The nodes must see muster-agent and the job's directory at the same paths. Is "
               "MUSTER_HOME on a shared file system?",
       .evidence = log_evidence("the batch script", slurm_log(directory))});
}

// Submits each job with sbatch.
class SlurmBackend : public Backend, public Allocations {
 public:
  SlurmBackend(const fs::path& home, const SlurmSettings& settings)
      : home_(home),
        poll_interval_(settings.poll_interval),
        queue_(home, settings.poll_interval),
        template_(settings.template_text.empty() ? default_template() : settings.template_text),
        steps_(make_allocation_backend(home, settings)) {}

  [[nodiscard]] Problems check(const JobSpec& spec,
                               const Environment& /*environment*/) const override {
    return check_container(spec);
  }

  [[nodiscard]] std::string render(const LaunchPlan& plan) const override {
    return render_script(plan, agent_program(), template_);
  }

  [[nodiscard]] Strings agent_command_at(const TrainingJob& job, const RankStatus& rank,
                                         const Strings& arguments,
                                         const ClusterOptions& /*cluster*/) const override {
    Strings command{"env"};
    // Those of an allocation that we are in would apply to this step.
    const Environment clean = clean_for_slurm(current_environment());
    for (const auto& [name, value] : current_environment()) {
      if (!clean.contains(name)) append(command, {"-u", name});
    }
    append(command,
           {"srun", "--jobid=" + job.status->scheduler_id, "--job-name=muster-attach", "--overlap",
            "--nodes=1", "--ntasks=1", "--nodelist=" + rank.node.substr(0, rank.node.find('.')),
            "--cpu-bind=none", "--mpi=none", "--chdir=/", "--quiet", "--unbuffered",
            "--disable-status", agent_program()});
    append(command, arguments);
    return command;
  }

  JobHandle submit(const Submission& submission) override {
    const JobDirectory& directory = submission.directory;
    const std::string clusters = clusters_of(slurm_of(submission.spec), submission.environment);
    const std::string cluster = clusters.empty() ? queue_.cluster() : "";
    replace_file(cluster_note(directory), cluster);
    if (!clusters.empty()) replace_file(clusters_note(directory), clusters);
    const std::string log = literal_file_name(slurm_log(directory));
    const fs::path script = directory.path() / "sealed.sbatch";
    replace_file(script,
                 with_sealed_plan(read_file(directory.submitted()).value_or(""), directory));
    Strings command{"sbatch", "--parsable", "--output=" + log};
    if (submission.plan != nullptr) append(command, node_options(submission, clusters));
    command.push_back(script);
    try {
      // sbatch holds the lock too: if we are killed, nobody judges the job until sbatch is done.
      const std::string output =
          run_slurm({.command = on_clusters(command, clusters),
                     .environment = with_sealed_secrets(
                         job_environment(submission.spec, submission.environment), submission.spec,
                         directory),
                     .directory = directory.path(),
                     .inherit = {submission.lock}});
      if (const auto handle = read_receipt(output, cluster)) return *handle;
      throw Error(ErrorKind::Unavailable,
                  "sbatch printed no job number, but " + Value(output).describe());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unavailable) throw;
      // It may be only the answer that was lost.
      const QueueSnapshot snapshot = queue_of(clusters).ask();
      const QueuedJob* job = snapshot.find("", directory.path().filename());
      if (job == nullptr) throw;
      return {.handle = job->number, .cluster = clusters.empty() ? cluster : job->cluster};
    }
  }

  Observation observe(const JobDirectory& directory, const JobRecord& job) override {
    using enum Observation::State;
    // A job that runs speaks for itself, and costs Slurm nothing.
    const auto heartbeat = last_heartbeat(directory);
    const auto handle = read_record<JobHandle>(directory.handle());
    if (handle && is_recent(heartbeat)) return {Active};
    const std::string route = route_to(directory, job, handle);
    if (std::string why = why_out_of_reach(directory, handle, route); !why.empty())
      return out_of_sight(directory, std::move(why));
    if (!handle) return find_unrecorded(directory, job, route);

    const Timestamp known_at = std::max(modified_at(directory.handle()).value_or(job.submit_time),
                                        heartbeat.value_or(Timestamp()));
    const Timestamp changed_at =
        std::max(known_at, modified_at(directory.cancel_request()).value_or(known_at));
    Observation too_soon{heartbeat ? Active : Queued,
                         formatted("Submitted as Slurm job {}.", handle->handle)};
    if (wall_clock() - known_at < 500ms) return too_soon;
    const QueueSnapshot snapshot = queue_of(route).look(changed_at);
    if (!snapshot.error.empty()) return unanswered(directory, snapshot, route);
    if (snapshot.asked_at <= known_at) return too_soon;
    const QueuedJob* entry = snapshot.find(handle->handle, job.id);
    if (entry != nullptr && !is_entry_of(directory, *handle, *entry)) {
      return out_of_sight(directory,
                          formatted("Here, Slurm job {} is another one, called {}. Is this the "
                                    "cluster that it was submitted to?",
                                    entry->number, printable(entry->name)));
    }
    return interpret(directory, job, handle->handle, entry);
  }

  void cancel(const JobDirectory& directory, const JobRecord& job) override {
    const auto handle = read_record<JobHandle>(directory.handle());
    const std::string route = route_to(directory, job, handle);
    const std::string elsewhere = why_out_of_reach(directory, handle, route);
    try {
      if (elsewhere.empty()) return run_scancel(directory, handle.value_or(JobHandle{}), route);
    } catch (const Error& error) {
      if (is_recent(last_heartbeat(directory))) return;  // Its leader will see the request.
      if (!route.empty() && out_of_sight(directory, {}).state == Observation::State::Gone) return;
      throw Error(ErrorKind::Unavailable, error.what(),
                  "the request is recorded, and the job will end as soon as it starts; to take it "
                  "out of the queue, cancel it again when `sinfo` works");
    }
    if (is_recent(last_heartbeat(directory)) ||
        out_of_sight(directory, {}).state == Observation::State::Gone)
      return;
    throw Error(ErrorKind::Unavailable, "the job is still queued. " + elsewhere,
                "the request is recorded, and the job will end as soon as it starts; to take it "
                "out of the queue, cancel it again on its own cluster");
  }

  // A step's has the pid of its srun.
  [[nodiscard]] bool recognises(const JobHandle& handle) const override {
    return !handle.handle.empty() && !handle.pid;
  }

  [[nodiscard]] const DoctorChecks* doctor_checks() const override {
    return &slurm_doctor_checks();
  }

  Allocations* allocations() override { return this; }

  Backend& steps() override { return *steps_; }

  void choose_size(SweepSpec& spec) const override { choose_allocation_size(spec); }

  [[nodiscard]] std::string render_sweep(const SweepSpec& spec, const std::string& id,
                                         const Strings& driver) const override {
    return render_sweep_script(spec, id, driver, template_);
  }

  [[nodiscard]] DividedAllocation divide(const SweepSpec& spec,
                                         const Environment& environment) const override {
    const auto allocation = Allocation::from(environment);
    if (!allocation)
      throw Error(ErrorKind::Usage, "this sweep's driver must run in a Slurm allocation");
    std::vector<Slot> slots = slots_in(*allocation, allocated_hosts(environment), spec);
    if (slots.empty())
      throw Error(ErrorKind::Usage, "the allocation has too few nodes for one trial");
    return {std::move(slots), allocation->cpus_per_node * allocation->nodes};
  }

 private:
  [[nodiscard]] Strings node_options(const Submission& submission,
                                     const std::string& clusters) const {
    const JobSpec& spec = submission.spec;
    const NodeChoice choice(spec, excluded_by(read_or_empty(submission.directory.submitted())),
                            job_environment(spec, submission.environment), clusters);
    const Avoidance avoided = choice.avoid(ExcludedNodes(home_).list(wall_clock()));
    Strings options;
    if (!avoided.nodes.empty()) {
      options.push_back("--exclude=" + avoided.list);
      append_event(submission.directory.events(), event_of_avoiding(avoided.nodes));
    }
    // Given a range, a busy cluster grants its least. A small one needs the range, or a job that
    // has lost its first node would wait in the queue for that node's repair.
    if (spec.outlives_a_node() && choice.has_room_to_spare(avoided))
      options.push_back(formatted("--nodes={}", spec.nodes_with_spares()));
    return options;
  }

  static std::string cluster_of(const JobDirectory& directory,
                                const std::optional<JobHandle>& handle) {
    return handle ? handle->cluster : read_file(cluster_note(directory)).value_or("");
  }

  SlurmQueue& queue_of(const std::string& route) {
    if (route.empty()) return queue_;
    const std::lock_guard lock(mutex_);
    return other_queues_.try_emplace(route, home_, poll_interval_, route).first->second;
  }

  std::string why_out_of_reach(const JobDirectory& directory,
                               const std::optional<JobHandle>& handle, const std::string& route) {
    return route.empty() ? why_elsewhere(cluster_of(directory, handle), queue_) : "";
  }

  // Another cluster may be gone for good.
  static Observation unanswered(const JobDirectory& directory, const QueueSnapshot& snapshot,
                                const std::string& route) {
    if (!route.empty()) return out_of_sight(directory, sentence(snapshot.error));
    return {Observation::State::Unknown, sentence(snapshot.error)};
  }

  // With the name, scancel passes over another job of that number.
  void run_scancel(const JobDirectory& directory, const JobHandle& handle,
                   const std::string& route) {
    std::string name = name_in_slurm(directory, handle);
    // A site's plugin may have renamed it since the last look.
    QueueSnapshot known = queue_of(route).stored();
    if (known.find(handle.handle, name) == nullptr) known = queue_of(route).ask();
    if (const QueuedJob* entry = known.find(handle.handle, name);
        entry != nullptr && is_entry_of(directory, handle, *entry))
      name = entry->name;
    Strings command{"scancel", "--quiet", "--name=" + name};
    if (!handle.handle.empty()) command.push_back(handle.target());
    run_slurm(on_clusters(command, route));
  }

  static Observation interpret(const JobDirectory& directory, const JobRecord& job,
                               const std::string& number, const QueuedJob* entry) {
    Observation seen = observe_entry(number, entry);
    if (seen.state != Observation::State::Gone || (entry != nullptr && seen.outcome)) return seen;
    const bool has_reported = !directory.launches().empty();
    if (!seen.outcome && !has_reported) seen.outcome = never_reported(directory, *entry);
    // A sweep's driver may go without an ending. A leader that exits 0 has recorded one.
    if (!job.sweep.is(Value::Kind::Null) && has_reported) return seen;
    const bool may_be_late =
        (entry != nullptr && entry->state == "COMPLETED") || may_show_files_late(directory.path());
    return may_be_late ? after_late_files(directory, number, std::move(seen)) : seen;
  }

  // Its submitter died. It is never submitted again: either Slurm has it, or it has failed.
  Observation find_unrecorded(const JobDirectory& directory, const JobRecord& job,
                              const std::string& route) {
    using enum Observation::State;
    SlurmQueue& queue = queue_of(route);
    QueueSnapshot snapshot = queue.look(job.submit_time);
    if (snapshot.error.empty() && snapshot.find("", job.id) == nullptr) snapshot = queue.ask();
    if (!snapshot.error.empty()) return unanswered(directory, snapshot, route);
    const QueuedJob* found = snapshot.find("", job.id);
    if (found == nullptr) return {Gone};
    try {
      write_record(directory.handle(),
                   JobHandle{.handle = found->number,
                             .cluster = route.empty() ? cluster_of(directory, {}) : found->cluster},
                   Sync::Yes);
    } catch (const Error&) {
      // On a full disk, it is found by its name again.
    }
    return interpret(directory, job, found->number, found);
  }

  fs::path home_;
  Duration poll_interval_;
  SlurmQueue queue_;
  std::mutex mutex_;
  std::map<std::string, SlurmQueue> other_queues_;  // by their --clusters
  std::string template_;
  std::unique_ptr<Backend> steps_;
};

}  // namespace

std::unique_ptr<Backend> make_slurm_backend(const BackendContext& context) {
  return std::make_unique<SlurmBackend>(context.home, context.profile.get<SlurmSettings>());
}

}  // namespace muster
