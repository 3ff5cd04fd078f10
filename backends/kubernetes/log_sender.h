#pragma once

#include "backends/kubernetes/kept_log.h"
#include "jobspec/api/records.h"

namespace muster {

// Gives a pod's logs to the operator to keep. What cannot be sent is missed by whoever reads them.
struct LogSender {
  const LaunchPlan& plan;
  std::string token;
  int node;
  std::size_t limit;
  std::optional<std::string> storage;  // the job's folder on its claim

  // An empty one, for this node.
  [[nodiscard]] KeptLog log_of(int launch) const;
  // Returns whether the operator took it, and did not have it.
  bool send(KeptLog log) const;
  // Those that this node's earlier pods left on the claim, and were killed too soon to send.
  void send_earlier_than(int launch) const;
};

}  // namespace muster
