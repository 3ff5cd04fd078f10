// Finds the ranks of a job that muster did not start, from what /proc says of its processes.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

namespace muster {

struct FoundRank {
  int rank = 0;
  pid_t pid = 0;
};

struct FoundJob {
  std::vector<FoundRank> ranks;  // those on this machine, in order
  std::optional<int> world_size = {};
  bool is_on_one_node = true;
};

// `pid` is the launcher, a rank, or a child of one. Throws if it is gone, hidden or no Python job.
FoundJob find_job(pid_t pid);

// The children of a rank that may be its DataLoader's workers.
std::vector<pid_t> find_loader_workers(pid_t rank);

}  // namespace muster
