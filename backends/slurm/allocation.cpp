#include "backends/slurm/allocation.h"

#include <algorithm>

#include "backends/slurm/script.h"

namespace muster {
namespace {

// The batch script and salloc's shell have special numbers above this, which Slurm may print as
// negative ones.
constexpr std::int64_t kLastStep = 0xfffffff0;

int cpus_for(const JobSpec& spec, const Allocation& allocation) {
  if (spec.cpus_per_rank) return *spec.cpus_per_rank * spec.ranks_per_node;
  // The same share of the CPUs as of the GPUs, so that the CPUs do not run out first.
  if (allocation.gpus_per_node > 0) {
    return std::max(1, allocation.cpus_per_node * spec.gpus_per_node() / *allocation.gpus_per_node);
  }
  return std::min(spec.ranks_per_node, allocation.cpus_per_node);
}

}  // namespace

std::optional<Allocation> Allocation::from(const Environment& environment) {
  const auto text = [&](const char* name) { return lookup(environment, name).value_or(""); };
  const auto number = [](const std::string& digits) -> std::optional<int> {
    const auto parsed = parse_integer(digits);
    return parsed ? std::optional(static_cast<int>(*parsed)) : std::nullopt;
  };
  // A login through pam_slurm_adopt has a job's number, and not its nodes.
  const auto nodes = number(text("SLURM_JOB_NUM_NODES"));
  if (!parse_integer(text("SLURM_JOB_ID")) || !nodes) return std::nullopt;
  Allocation allocation{text("SLURM_JOB_ID"), *nodes};
  std::optional<int> fewest;
  for (const auto& group : split(text("SLURM_JOB_CPUS_PER_NODE"), ',')) {  // 8(x2),4
    const int cpus = number(group.substr(0, group.find('('))).value_or(1);
    fewest = std::min(cpus, fewest.value_or(cpus));
  }
  allocation.cpus_per_node = fewest.value_or(1);
  const std::string asked = text("SLURM_GPUS_PER_NODE");  // a100:4
  allocation.gpus_per_node = number(text("SLURM_GPUS_ON_NODE"));
  if (!allocation.gpus_per_node && !contains(asked, ",")) {
    allocation.gpus_per_node = number(asked.substr(asked.rfind(':') + 1));
  }
  const std::string per_task = text("SLURM_GPUS_PER_TASK");
  const auto task_gpus = number(per_task.substr(per_task.rfind(':') + 1));
  const auto tasks = number(text("SLURM_NTASKS_PER_NODE"));
  allocation.gpus_are_per_task = !per_task.empty();
  if (!allocation.gpus_per_node && task_gpus && tasks)
    allocation.gpus_per_node = *task_gpus * *tasks;
  allocation.restarts = number(text("SLURM_RESTART_COUNT")).value_or(0);
  const std::int64_t step = parse_integer(text("SLURM_STEP_ID")).value_or(-1);
  allocation.in_step = step >= 0 && step < kLastStep;
  return allocation;
}

Strings step_command(const JobSpec& spec, const Allocation& allocation, const std::string& name,
                     const Strings& hosts) {
  const int nodes = std::min(spec.nodes_with_spares(), allocation.nodes);
  Strings words{"srun",
                "--jobid=" + allocation.number,
                "--job-name=" + name,
                formatted("--nodes={}", nodes),
                formatted("--ntasks={}", nodes),
                "--ntasks-per-node=1",
                "--cpu-bind=none",
                "--export=ALL",
                "--mpi=none",
                "--kill-on-bad-exit=0",
                "--wait=0",
                "--input=0"};
  if (spec.outlives_a_node()) words.emplace_back("--no-kill");
  if (!hosts.empty()) words.push_back("--nodelist=" + join(hosts, ","));
  // Only GPUs are worth queueing for. With --exact, Slurm gives steps side by side their own.
  if (spec.gpus_per_node() == 0 || !hosts.empty()) {
    words.insert(words.end(), {"--overlap", "--whole"});
    // Or the agent, as the node's one task, would see one task's GPUs.
    if (allocation.gpus_are_per_task && allocation.gpus_per_node)
      words.push_back(formatted("--gpus-per-node={}", *allocation.gpus_per_node));
    return words;
  }
  // --mem=0 may use all of the job's memory, and keeps none from other steps.
  words.insert(words.end(), {allocation.in_step ? "--overlap" : "--exact",
                             formatted("--cpus-per-task={}", cpus_for(spec, allocation)),
                             "--gpus-per-node=" + gpu_request(spec),
                             "--mem=" + (spec.memory_per_rank ? memory_request(spec) : "0")});
  return words;
}

JobHandle handle_of_slurm_job(const std::string& number, const Environment& environment) {
  const auto text = [&](const char* name) { return lookup(environment, name).value_or(""); };
  // Otherwise these two are no matter, and may have been inherited from another job.
  const bool has_arrays_number = text("SLURM_ARRAY_JOB_ID") == number;
  return {.handle = number,
          .cluster = text("SLURM_CLUSTER_NAME"),
          .name = text("SLURM_JOB_NAME"),
          .task = has_arrays_number ? number + "_" + text("SLURM_ARRAY_TASK_ID") : ""};
}

bool may_be_same_cluster(const std::string& one, const std::string& other) {
  const Strings ones = split(lowercase(one), '@'), others = split(lowercase(other), '@');
  for (std::size_t i = 0; i < std::min(ones.size(), others.size()); ++i) {
    if (ones[i] != others[i]) return false;
  }
  return true;
}

}  // namespace muster
