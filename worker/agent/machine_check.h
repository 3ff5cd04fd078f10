// `muster-agent check`. It is a process of its own, because a driver or a mount may never answer.
#pragma once

#include "worker/protocol/node_check.h"

namespace muster {

struct MachineCheck {
  Strings gpus = {};
  bool has_amd_gpus = false;
  std::map<std::string, std::string> folders = {};  // by part
  std::vector<CheckPeer> peers = {};

  [[nodiscard]] bool is_empty() const { return gpus.empty() && folders.empty() && peers.empty(); }
  static Type describe();
};

// A line of its output, which holds all that it has found so far.
struct MachineFindings {
  MachineState machine = {};
  std::vector<int> unreached = {};
  bool awaits_gpus = false;

  static Type describe();
};

void check_machine(const MachineCheck& check);

}  // namespace muster
