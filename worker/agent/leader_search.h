#pragma once

#include <string>
#include <vector>

#include "common/os/network.h"
#include "store/job_directory.h"
#include "worker/protocol/messages.h"

namespace muster {

struct LeaderSearch {
  int port = 0;
  std::vector<LeaderRoute> routes;  // that work, in the leader's order of preference
  std::optional<Verdict> failure;
};

// Waits for the leader's address file, and tries every address in it. Only an answer that is signed
// with `key` counts, since this node's own docker0 may have the same address as the leader's.
LeaderSearch find_leader(const LaunchDirectory& launch, const std::string& key);

}  // namespace muster
