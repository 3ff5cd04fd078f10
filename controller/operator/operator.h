#pragma once

#include "backends/kubernetes/kubeconfig.h"
#include "backends/kubernetes/manifests.h"
#include "common/http/wire.h"

namespace muster {

struct OperatorOptions {
  ClusterAccess access;         // its namespace holds the Lease and the operator's key
  std::string watch_namespace;  // empty: all
  std::string lease;
  Endpoint listen;
  std::string report_to;  // how pods reach `listen`; may be empty
  PodSettings pods;
  Value default_template = {};  // under each job's own
  std::size_t most_measured_jobs = 0;
  WireMaker tls = {};
};

// Runs until SIGTERM or SIGINT, and then ends the process: its watches cannot be interrupted.
[[noreturn]] void run_operator(const OperatorOptions& options);

}  // namespace muster
