// What a PyTorchJob's pods run, as a TrainingJob runs it.
#pragma once

#include <optional>
#include <string>

#include "common/os/environment.h"

namespace muster {

// What the manifest says around the command.
struct ReplicaSpec {
  int nodes = 1;
  int gpus = 0;
  std::string processes;  // nprocPerNode, if it is given
  Environment variables;  // of the container's `env`; empty where the value is from elsewhere
  bool has_more_variables = false;  // through `envFrom`
};

struct PodCommand {
  Strings words;      // empty if it has to be a script
  std::string shell;  // for a command with $(VARIABLES), which Kubernetes would have expanded
  bool starts_ranks = false;
  int ranks_per_node = 1;
  std::optional<int> max_restarts;
  Strings notes;
};

PodCommand translate_command(Strings command, const ReplicaSpec& facts);

}  // namespace muster
