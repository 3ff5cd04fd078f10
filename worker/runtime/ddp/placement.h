#pragma once

#include <cstdint>
#include <functional>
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
  std::string device;
  std::string agent_socket;
};

// `lookup` behaves like getenv; an empty variable counts as unset. Throws UsageError.
Placement read_placement(const std::function<const char*(const char*)>& lookup);

}  // namespace muster::runtime
