#pragma once

#include "backends/kubernetes/trial_pruning.h"
#include "controller/operator/cluster_cache.h"
#include "controller/sweeps/sweep_runner.h"

namespace muster {

// Runs each Sweep on the TrainingJobs that it owns. For one thread.
class SweepReconciler {
 public:
  SweepReconciler(KubernetesApi& api, ClusterCache& cache, TrialDefaults defaults)
      : api_(api), cache_(cache), defaults_(std::move(defaults)) {}

  // Returns when to look again, if nothing changes before. Throws if it should be tried again.
  std::optional<Timestamp> reconcile(const std::string& key);

 private:
  KubernetesApi& api_;
  ClusterCache& cache_;
  TrialDefaults defaults_;
  std::map<std::string, SweepRunner> runners_;
};

}  // namespace muster
