// The shape of one attempt: its nodes, their ranks, and each rank's devices. The leader makes it,
// and all else asks it. The spec says only what was asked for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobspec/api/spec.h"

namespace muster {

struct RankPlace {
  int rank = 0;
  int local_rank = 0;                        // as the rank is told
  Strings gpus = {};                         // its own
  std::optional<Strings> visible_gpus = {};  // unset: left as they are
  std::string device = "cpu";

  static Type describe();
};

// All that a node's agent is told of the topology.
struct NodePlan {
  int index = 0;
  int node_count = 1;
  int world_size = 1;
  std::string host = {};
  std::string dist_backend = {};
  bool shares_host = false;           // whether its machine has more than one of the job's ranks
  bool isolates_ranks = false;        // each sees only its own GPUs, and looks like a node
  std::vector<RankPlace> ranks = {};  // consecutive

  [[nodiscard]] int size() const { return static_cast<int>(ranks.size()); }
  [[nodiscard]] int first_rank() const { return ranks.front().rank; }
  [[nodiscard]] bool has(int rank) const {
    return rank >= first_rank() && rank <= ranks.back().rank;
  }
  [[nodiscard]] std::vector<int> rank_numbers() const;
  static Type describe();
};

struct Topology {
  std::vector<NodePlan> nodes;

  // With no hosts and no devices, which only the roll call brings.
  static Topology of(const JobSpec& spec, int node_count);
  static Topology requested(const JobSpec& spec) { return of(spec, spec.nodes); }

  [[nodiscard]] int node_count() const { return static_cast<int>(nodes.size()); }
  [[nodiscard]] int world_size() const { return nodes.front().world_size; }
  [[nodiscard]] const NodePlan& node_of(int rank) const;
  [[nodiscard]] const RankPlace& place_of(int rank) const;
};

}  // namespace muster
