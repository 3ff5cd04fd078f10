#include "store/log_query.h"

#include "common/error.h"

namespace muster {

void check_log_query(const JobSpec& spec, const std::string& id, const LogQuery& query) {
  const int rank = query.rank.value_or(0);
  if (rank < 0 || rank >= spec.world_size()) {
    throw Error(ErrorKind::Usage, formatted("{} has no rank {}", id, rank),
                formatted("its last rank is {}", spec.world_size() - 1));
  }
  if (spec.launch == LaunchMode::Node && rank % spec.ranks_per_node != 0) {
    throw Error(ErrorKind::Usage, "under `launch: node`, the ranks of a node share one log",
                formatted("ask for rank {}", rank - rank % spec.ranks_per_node));
  }
}

}  // namespace muster
