#pragma once

#include <string>

#include "backends/kubernetes/api.h"

namespace muster {

// Which of the operator's replicas acts, by a Lease. Another's lease is timed on our own clock,
// from when it was last seen to change, so clocks need not agree.
class Election {
 public:
  static constexpr Duration kRetryPeriod = 2s;

  Election(ClusterAccess access, std::string name);

  // Takes or renews the lease if it may. Call it every kRetryPeriod.
  void attempt();
  // True only while no other replica can believe the same of itself.
  [[nodiscard]] bool is_leading() const { return now() < leads_until_.load(); }
  // So that a successor need not wait for it to expire.
  void resign();

 private:
  [[nodiscard]] bool is_free(const Value& lease);
  void claim(Value& lease, const std::string& holder) const;

  KubernetesApi api_;
  std::string name_;
  std::string identity_;
  std::string seen_version_;
  Instant seen_at_;
  std::atomic<Instant> leads_until_{};
};

}  // namespace muster
