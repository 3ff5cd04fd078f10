#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace muster::runtime {

// Where the launcher put this process.
struct Placement {
  int rank = 0;
  int world_size = 1;
  std::string master_host;  // Host and port are set only with several ranks.
  std::uint16_t master_port = 0;
  bool launcher_hosts_store = false;  // torchrun listens on the port itself.
  std::string attempt;                // Tells restarts apart in a store that outlives them.
  int local_rank = 0;
  int local_world_size = 1;
  std::string device;
  bool may_share_memory = true;
  bool may_use_nccl = true;
  std::string nccl_host;  // NCCL lets ranks share a GPU if it takes them to be on different hosts.
  std::string checkpoint_dir;
  std::string agent_socket;
  std::optional<int> probe_slot;  // Set if the agent wants to hear more than metrics.
};

// `lookup` behaves like getenv; an empty variable counts as unset. Throws UsageError.
Placement read_placement(const std::function<const char*(const char*)>& lookup);

}  // namespace muster::runtime
