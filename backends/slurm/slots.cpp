#include "backends/slurm/slots.h"

#include "backends/slurm/commands.h"
#include "backends/slurm/options.h"
#include "backends/slurm/spec.h"
#include "jobspec/plan/search_space.h"

namespace muster {
namespace {

int divide_up(int count, int by) { return (count + by - 1) / by; }

int trials_at_once(const SweepSpec& spec) {
  return std::min(spec.search.parallel.value_or(1), trial_count(spec));
}

// "gpu:a100:4(S:0-1),gpu:2"
int gpus_in(const std::string& gres, const std::string& type) {
  std::int64_t gpus = 0;
  for (const auto& entry : split(gres, ',')) {
    const Strings parts = split(entry.substr(0, entry.find('(')), ':');
    if (parts.size() > 1 && parts[0] == "gpu" && (type.empty() || parts[1] == type))
      gpus += parse_integer(parts.back()).value_or(0);
  }
  return static_cast<int>(gpus);
}

}  // namespace

NodeRequest request_for(const JobSpec& job, int trials) {
  NodeRequest request{.cpus = trials * cpus_per_node(job),
                      .gpus = divide_up(trials, trials_on_one_gpu(job)) * job.gpus_per_node()};
  if (job.memory_per_rank)
    request.memory = {job.memory_per_rank->count * job.ranks_per_node * trials};
  return request;
}

int trials_on_each_node(const SweepSpec& spec) {
  const int nodes = spec.allocation.value_or(SweepAllocation{}).nodes.value_or(spec.job.nodes);
  return divide_up(trials_at_once(spec), nodes / spec.job.nodes);
}

std::optional<int> most_trials_on_a_node(const JobSpec& job, std::string_view listing) {
  int most = 0;
  for (const auto& line : split(listing, '\n')) {
    const Strings fields = split(trim(line), ' ');
    if (fields.size() != 2) continue;
    most =
        std::max(most, trials_that_fit(job, static_cast<int>(parse_integer(fields[0]).value_or(0)),
                                       gpus_in(fields[1], slurm_of(job).gpu_type)));
  }
  return most > 0 ? std::optional(most) : std::nullopt;
}

void choose_allocation_size(SweepSpec& spec) {
  if (!spec.shares_an_allocation() || (spec.allocation && spec.allocation->nodes) ||
      trials_at_once(spec) == 1)
    return;
  Strings command = on_clusters({"sinfo", "--noheader", "--exact", "--format=%c %G"},
                                clusters_of(slurm_of(spec.job), current_environment()));
  if (const std::string& partition = slurm_of(spec.job).partition; !partition.empty())
    command.push_back("--partition=" + partition);
  try {
    if (const auto most = most_trials_on_a_node(spec.job, run_slurm(command)))
      spec.allocation = {.nodes = divide_up(trials_at_once(spec), *most) * spec.job.nodes};
  } catch (const Error&) {
    // Then it asks for one row, and sbatch says what it thinks of that.
  }
}

std::vector<Slot> slots_in(const Allocation& allocation, const Strings& hosts,
                           const SweepSpec& spec) {
  const JobSpec& job = spec.job;
  const int rows = static_cast<int>(hosts.size()) / job.nodes;
  const int gpus = allocation.gpus_per_node.value_or(0);
  int on_each = trials_that_fit(job, allocation.cpus_per_node, gpus);
  // CPUs that were not asked for are no reason to leave a GPU idle, or to fall short of `parallel`.
  if (!job.cpus_per_rank && (spec.search.parallel || job.gpus_per_node() > 0))
    on_each = std::min(1024, trials_that_fit(job, INT32_MAX, gpus));
  // Each would take the first GPU.
  if (!job.gpus_per_rank && gpus > 0 && !spec.search.parallel) on_each = 1;
  const int gpu_sets = job.gpus_per_node() > 0 ? std::max(1, gpus / job.gpus_per_node()) : 1;
  const int count = std::min(rows * std::max(on_each, 1), spec.search.parallel.value_or(1024));
  std::vector<Slot> slots;
  for (int slot = 0; slot < count; ++slot) {
    const auto first = hosts.begin() + slot % rows * job.nodes;
    slots.push_back({{first, first + job.nodes}, slot / rows % gpu_sets * job.gpus_per_node()});
  }
  return slots;
}

}  // namespace muster
