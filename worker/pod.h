#pragma once

#include <string>

namespace muster {

struct PodOptions {
  int launch = 1;
  int node = 0;
  std::string token_file;
  bool host_network = false;
  std::string storage;         // the job's folder on its volume, if it has one
  bool lacks_storage = false;  // and did not ask to have none
};

// The main process of a job's pod: the leader in the first, and an agent in each other. Returns the
// exit code.
int run_pod(const PodOptions& options);

// Copies this program to `path`, so that the user's image needs nothing of ours.
void install_self(const std::string& path);

}  // namespace muster
