// What the operator does next about one job. It looks at everything afresh each time, and does no
// I/O. The status is written before the rest is done, so that the operator's own deletions are
// never taken for the cluster's, even after a crash.
#pragma once

#include <optional>
#include <vector>

#include "backends/kubernetes/custom_resource.h"
#include "backends/kubernetes/pod_state.h"

namespace muster {

// A leader repeats its report this often, so silence for much longer means something.
constexpr Duration kLeaderSilence = 25s;

struct JobSnapshot {
  const JobResource& resource;
  std::vector<PodState> pods;                // of every launch
  std::optional<LaunchReport> report = {};   // the newest over REST
  std::optional<Timestamp> heard_at = {};    // when it last came
  std::vector<ExcludedNode> bad_nodes = {};  // of the namespace; needed only for creating pods
};

struct Decision {
  JobStatus status;
  std::vector<int> create = {};  // nodes of the status's launch
  Strings stop = {};             // pods to end, keeping their logs
  Strings remove = {};
  Strings remove_at_once = {};    // without waiting for a kubelet that may never answer
  Strings release = {};           // pods that can tell no more of how the job ended
  std::vector<int> dequeue = {};  // launches that Kueue still counts, and that use nothing
  bool suspend_job = false;       // and nothing else, for the status follows from that
  bool create_notifier = false;
  bool delete_job = false;
  std::optional<Timestamp> look_again = {};
};

// The launches among those of a deleted job's `pods` that Kueue would count for ever.
std::vector<int> abandoned_launches(const std::vector<PodState>& pods);

// Notes in a status that the operator has ended that `notify` is yet to hear of it, if it wants to.
void owe_notification(const JobResource& job, JobStatus& status);

Decision decide(const JobSnapshot& snapshot, Timestamp time);

}  // namespace muster
