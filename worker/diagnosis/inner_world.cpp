#include "worker/diagnosis/inner_world.h"

#include <algorithm>
#include <set>

#include "worker/diagnosis/exit_cause.h"

namespace muster {
namespace {

bool is_same_world(const Join& a, const Join& b) {
  return a.size == b.size && a.port == b.port && (a.port != 0 || a.host == b.host);
}

// The one that is running, or else the last. With several at once, a rank's number says nothing.
const Join* latest_world(const NodeReport& report) {
  const Join *living = nullptr, *last = nullptr;
  for (const ProcessSnapshot& process : report.snapshots) {
    if (!process.join || process.join->size < 2) continue;
    last = &*process.join;
    if (process.gone > 0) continue;
    if (living != nullptr && !is_same_world(*living, *last)) return nullptr;
    living = last;
  }
  return living != nullptr ? living : last;
}

std::optional<int> rank_within(const Join& world, const ProcessSnapshot& process) {
  if (process.join)
    return is_same_world(*process.join, world) ? std::optional(process.join->rank) : std::nullopt;
  // mp.spawn's children are told only their index.
  if (!process.told_rank) return process.told_local_rank;
  return process.told_size == world.size ? process.told_rank : std::nullopt;
}

// A script that has outlived its ranks may fail for a cause of its own.
bool ended_with_its_ranks(const NodeReport& report,
                          const std::vector<const ProcessSnapshot*>& ranks) {
  if (!report.processes.front().ended) return false;
  if (!report.processes.front().failed()) return true;
  const auto has_own_error = [&](const ProcessSnapshot& it) {
    if (!it.primary || !it.raised || std::ranges::count(ranks, &it) > 0) return false;
    const std::string text = it.raised->text + it.raised->then;
    return !contains_any(text, {"ProcessRaisedException", "ProcessExitedException",
                                "ChildFailedError", "WorkerGroupError", "TrainingFailedError"});
  };
  return std::ranges::none_of(report.snapshots, has_own_error) &&
         std::ranges::any_of(ranks, [](auto* it) { return has_failed(*it) || !it->exit; });
}

}  // namespace

std::shared_ptr<const InnerWorld> find_inner_world(const JobSpec& spec, const Topology& topology,
                                                   const NodeReport& report) {
  const int size = topology.world_size();
  if (topology.node_count() > 1 || (size > 1 && spec.launch != LaunchMode::Node)) return nullptr;
  const Join* world = latest_world(report);
  if (world == nullptr || world->size == size) return nullptr;

  std::vector<const ProcessSnapshot*> processes;
  std::set<int> ranks;
  for (const ProcessSnapshot& process : report.snapshots) {
    // The job's own ranks may go on in a smaller world, and keep their numbers.
    if (size > 1 && process.told_rank && process.told_size == size) return nullptr;
    const auto rank = rank_within(*world, process);
    if (!rank || process.slot != 0 || *rank < 0 || *rank >= world->size) continue;
    ranks.insert(*rank);
    processes.push_back(&process);
  }
  if (std::ssize(ranks) < world->size) return nullptr;
  const bool lives = std::ranges::any_of(processes, [](auto* it) { return it->gone == 0; });
  if (!lives && !ended_with_its_ranks(report, processes)) return nullptr;

  auto inner = std::make_shared<InnerWorld>(InnerWorld{spec, {}, std::move(processes)});
  inner->spec.launch = LaunchMode::Node;
  inner->spec.ranks_per_node = world->size;
  inner->topology = Topology::of(inner->spec, 1);
  return inner;
}

}  // namespace muster
