// `keepBest` on Kubernetes. Only a pod can reach a volume, so a trial's checkpoints are deleted by
// a short job that its sweep owns. It is scheduled and admitted as the trial was.
#pragma once

#include "backends/kubernetes/custom_resource.h"

namespace muster {

// Gives the TrainingJob of that name, if there is one.
using FindJob = std::function<std::optional<Value>(const std::string& name)>;

// What the operator gave a trial's pods where its spec said nothing.
struct TrialDefaults {
  std::string image;
  Value pod_template;
};

// Takes the next step for each trial whose `checkpoints_deleted` is false. That becomes true, or is
// unset if they stay. Returns whether one has changed.
bool prune_trials(KubernetesApi& api, const SweepResource& sweep, const FindJob& find,
                  const TrialDefaults& defaults, SweepStatus& status);

}  // namespace muster
