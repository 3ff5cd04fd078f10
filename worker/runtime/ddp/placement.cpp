#include "ddp/placement.h"

#include <limits>

#include "base/usage.h"

namespace muster::runtime {

Placement read_placement(const std::function<const char*(const char*)>& lookup) {
  const auto optional = [&](const char* name) {
    const char* value = lookup(name);
    return std::string(value != nullptr ? value : "");
  };
  const auto required = [&](const char* name) {
    std::string value = optional(name);
    if (value.empty()) {
      throw UsageError(std::string(name) +
                       " is not set; set all of RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT, "
                       "or none to run alone");
    }
    return value;
  };

  constexpr int kMost = std::numeric_limits<int>::max();
  const auto number = [&](const char* name, int least) {
    const std::string text = optional(name);
    return text.empty() ? std::nullopt : std::optional(parse_integer(name, text, least, kMost));
  };

  const std::string sharing = optional("MUSTER_SHARED_MEMORY");
  if (!sharing.empty() && sharing != "on" && sharing != "off") {
    throw UsageError("MUSTER_SHARED_MEMORY must be on or off, not '" + sharing + "'");
  }

  Placement placement;
  placement.local_rank = number("LOCAL_RANK", 0).value_or(0);
  placement.local_world_size = number("LOCAL_WORLD_SIZE", 1).value_or(placement.local_rank + 1);
  placement.may_share_memory = sharing != "off";
  placement.may_use_nccl = optional("MUSTER_DIST_BACKEND") != "gloo";
  placement.nccl_host = optional("NCCL_HOSTID");
  placement.checkpoint_dir = optional("MUSTER_CHECKPOINT_DIR");
  placement.probe_slot = number("MUSTER_PROBE_SLOT", 0);
  placement.device = optional("MUSTER_DEVICE");
  placement.agent_socket = optional("MUSTER_AGENT");
  if (optional("RANK").empty() && optional("WORLD_SIZE").empty()) return placement;

  placement.world_size = parse_integer("WORLD_SIZE", required("WORLD_SIZE"), 1, kMost);
  placement.rank = parse_integer("RANK", required("RANK"), 0, placement.world_size - 1);
  if (placement.world_size == 1) return placement;

  placement.master_host = required("MASTER_ADDR");
  placement.master_port =
      parse_integer<std::uint16_t>("MASTER_PORT", required("MASTER_PORT"), 1, 65535);
  placement.launcher_hosts_store = optional("TORCHELASTIC_USE_AGENT_STORE") == "True";
  placement.attempt = optional("TORCHELASTIC_RESTART_COUNT");
  return placement;
}

}  // namespace muster::runtime
