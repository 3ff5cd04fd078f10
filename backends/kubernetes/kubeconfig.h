#pragma once

#include <optional>
#include <string>

#include "common/http/client.h"
#include "common/os/environment.h"
#include "common/os/files.h"

namespace muster {

struct ExecPlugin {
  Strings command;
  Environment environment;
  std::string api_version;
};

// How to reach a cluster, and as whom.
struct ClusterAccess {
  Url server;
  TlsOptions tls = {};
  std::string name_space = "default";
  std::string token = {};
  fs::path token_file = {};  // read again from time to time, since it is rotated
  std::optional<ExecPlugin> plugin = {};
};

// As kubectl does: the given file, $KUBECONFIG, ~/.kube/config, and last a pod's service account.
ClusterAccess find_cluster(const std::optional<std::string>& kubeconfig,
                           const std::optional<std::string>& context);

struct Credentials {
  std::string token;
  TlsOptions tls;
  Timestamp valid_until = Timestamp::max();
};
// Reads the token's file, or runs the plugin.
Credentials fetch_credentials(const ClusterAccess& access);

}  // namespace muster
