#pragma once

#include "backends/kubernetes/spec.h"
#include "worker/leader/leader.h"

namespace muster {

struct LeaderPod {
  std::string name;  // in DNS
  bool host_network = false;
  bool lacks_storage = false;  // and the job did not ask to have none
};

// The leader is in the job's first pod. Replacing pods is the operator's work, so a launch that is
// stopped or loses a node only says so. Returns as lead() does.
int lead_in_pod(const LaunchPlan& plan, int launch, const LeaderPod& pod);

// The leader is sought by its DNS name, until after it would have given the roll call up.
LeaderAddress pod_leader_address(const JobSpec& spec, const std::string& name, int port);

// Leaves the report where the kubelet copies it into the pod's status.
void leave_termination_message(const LaunchReport& report);

}  // namespace muster
