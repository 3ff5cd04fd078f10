#pragma once

#include <span>
#include <string>
#include <vector>

namespace muster::runtime {

// Where a rank runs.
struct Host {
  std::string machine;  // The same for ranks that compete for processors.
  std::string node;     // The same for ranks that can share memory. Empty: with none.
  std::vector<int> cpus;
  double cpu_quota = 0;  // In cores. 0: no limit.
  int threads = 1;       // That it computes with.
};

// Ranks in one network namespace of one machine are one node.
Host describe_this_host();

// What the ranks on `own`'s machine have between them.
struct Crowding {
  bool core_for_each_rank = false;
  bool core_to_spare_for_each = false;
};
Crowding crowding_of(const Host& own, std::span<const Host> all);

}  // namespace muster::runtime
