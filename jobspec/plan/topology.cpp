#include "jobspec/plan/topology.h"

#include <algorithm>

#include "common/sequences.h"

namespace muster {

Type RankPlace::describe() {
  using S = RankPlace;
  return record<S>("RankPlace", "",
                   {field("rank", &S::rank), field("localRank", &S::local_rank),
                    field("gpus", &S::gpus).kept_empty(), field("visibleGpus", &S::visible_gpus),
                    field("device", &S::device)});
}

MUSTER_RECORD(NodePlan, index, node_count, world_size, host, dist_backend, shares_host,
              isolates_ranks, ranks);

std::vector<int> NodePlan::rank_numbers() const { return consecutive(first_rank(), size()); }

Topology Topology::of(const JobSpec& spec, int node_count) {
  Topology topology;
  const int world_size = node_count * spec.ranks_per_node;
  for (int rank = 0; rank < world_size; ++rank) {
    const int local_rank = rank % spec.ranks_per_node;
    if (local_rank == 0) topology.nodes.push_back({topology.node_count(), node_count, world_size});
    topology.nodes.back().ranks.push_back({rank, local_rank});
  }
  return topology;
}

const NodePlan& Topology::node_of(int rank) const {
  const auto next = std::ranges::upper_bound(nodes, rank, {}, &NodePlan::first_rank);
  return nodes.at(next - nodes.begin() - 1);
}

const RankPlace& Topology::place_of(int rank) const {
  const NodePlan& node = node_of(rank);
  return node.ranks.at(rank - node.first_rank());
}

}  // namespace muster
