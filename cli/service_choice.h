#pragma once

#include "backends/cluster_client.h"
#include "common/command_line.h"
#include "controller/client/watch_target.h"

namespace muster {

// --kubeconfig, --context and --namespace.
std::vector<Option> cluster_options(ClusterOptions& into, const char* namespace_help);

// The options that choose between a home, a server and a cluster. Each pair of methods is used
// together.
class ServiceChoice {
 public:
  // For a command about jobs that exist: `others`, then these, with --backend.
  std::vector<Option> options(std::vector<Option> others);
  [[nodiscard]] std::unique_ptr<Service> connect() const;
  // For a command that starts a job, whose own backend decides.
  std::vector<Option> submit_options(std::vector<Option> others);
  [[nodiscard]] std::unique_ptr<Service> connect_for(BackendKind backend) const;

  [[nodiscard]] bool names_a_server() const { return server_ || setting("MUSTER_SERVER"); }
  [[nodiscard]] const ClusterOptions& cluster() const { return cluster_; }

 private:
  std::optional<std::string> server_, backend_;
  ClusterOptions cluster_;
};

}  // namespace muster
