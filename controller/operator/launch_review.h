// How a launch on Kubernetes stands, from its pods and from what its leader has said.
#pragma once

#include <optional>
#include <vector>

#include "backends/backend.h"
#include "backends/kubernetes/pod_state.h"

namespace muster {

struct LaunchView {
  const JobSpec& spec;
  const std::string& id;
  const LaunchState& launch;
  std::vector<const PodState*> pods;  // by node; null if there is none
  std::optional<LaunchReport> report;
  bool leader_heard = false;  // lately

  // Whether ranks have been started.
  [[nodiscard]] bool has_run() const { return report && report->status.phase != Phase::Starting; }
};

struct Review {
  // Gone has an ending. One with the phase Pending asks for another launch, and has no verdict if
  // it was only queue time.
  Observation observation;
  std::optional<Timestamp> look_again = {};
};

Review review_launch(const LaunchView& view, Timestamp time);

// The nodes to create pods for, in place of those that a running launch has done without.
std::vector<int> replacements(const LaunchView& view, const std::vector<ExcludedNode>& excluded);

// The leader's report in a termination message.
std::optional<LaunchReport> report_in(const PodState* pod);

// If the leader has failed the job for a rank that a signal killed.
const PodState* pod_of_killed_rank(const LaunchView& view);

}  // namespace muster
