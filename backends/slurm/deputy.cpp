#include "backends/slurm/deputy.h"

#include <csignal>

#include "common/os/process.h"
#include "store/job_directory.h"
#include "worker/agent/agent.h"
#include "worker/leader/notifier.h"

namespace muster {
namespace {

// Times its node's number, so that a large job asks Slurm little more often than a small one.
constexpr Duration kLookEvery = 2 * kHeartbeat;

void record_loss(const JobDirectory& directory) {
  const auto report = directory.newest_report();
  if (!report || is_final(report->status.phase) || path_exists(directory.outcome())) return;
  JobStatus status = report->status;
  status.end(Outcome::failure(report->cause_of_requeue()), wall_clock());
  write_record(directory.outcome(), LaunchReport{.status = status}, Sync::Yes);
  const auto record = read_if_valid<JobRecord>(directory.record());
  if (!record) return;
  const LaunchPlan plan{.id = record->id, .dir = directory.path(), .job = record->job};
  Notifier notifier(plan, report->launch);
  notifier.take_as_known(status);
  notifier.observe(status);
  notifier.await_senders();
}

}  // namespace

void start_deputies(const LaunchPlan& plan, const Strings& hosts, const SlurmCommands& commands) {
  Strings command{"srun",
                  "--job-name=muster-deputy",
                  formatted("--nodes={}", hosts.size()),
                  formatted("--ntasks={}", hosts.size()),
                  "--ntasks-per-node=1",
                  "--overlap",
                  "--no-kill",
                  "--cpu-bind=none",
                  "--export=ALL",
                  "--mpi=none",
                  "--kill-on-bad-exit=0",
                  "--wait=0",
                  own_program_path(),
                  "deputy",
                  formatted("--restarts={}", commands.restarts),
                  plan.dir,
                  commands.job,
                  hosts.at(0)};
  if (plan.job.spec.failure_policy.max_disruptions > 0) command.emplace_back("--requeue");
  const Fd log = open_for_append(JobDirectory(plan.dir).launch(commands.restarts + 1).own_log());
  spawn({.command = command,
         .environment = current_environment(),
         .directory = plan.dir,
         .output = log.get(),
         .errors = log.get(),
         .signal_when_orphaned = SIGTERM});
}

std::vector<Option> DeputyCommand::options() {
  return {{"DIR", &directory_, "The job's directory"},
          {"JOB", &job_, "Its number in Slurm"},
          {"HOST", &first_host_, "Its first node"},
          {"--restarts", &restarts_, "How often Slurm has requeued it", "N"},
          {"--requeue", &may_requeue_, "It may have another launch"}};
}

int DeputyCommand::run() {
  const int node = node_index_from("SLURM_NODEID"), restarts = restarts_.value_or(0);
  if (node == 0) return 0;
  const JobDirectory directory(directory_);
  const SlurmControl scheduler({.requeue = {"scontrol", "requeue", job_},
                                .cancel = {"scancel", job_},
                                .restarts = restarts,
                                .job = job_});
  // Silence alone may be this node's own trouble, so only Slurm's word counts.
  for (std::optional<Timestamp> last;; sleep_for(kLookEvery * node)) {
    const auto beat = modified_at(directory.launch(restarts + 1).heartbeat());
    if (std::exchange(last, beat) != beat || !scheduler.runs_without(first_host_)) continue;
    if (may_requeue_ && (!scheduler.requeue() || !scheduler.runs_without(first_host_))) return 0;
    record_loss(directory);
    scheduler.cancel();
    return 0;
  }
}

}  // namespace muster
