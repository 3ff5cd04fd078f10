// The evidence on one attempt, rank by rank. It points into the nodes' reports.
#pragma once

#include <vector>

#include "worker/diagnosis/inner_world.h"
#include "worker/protocol/messages.h"

namespace muster {

// By the leader's own clock, how long a rank has been as it is.
struct StallTimers {
  Duration still = 0s;  // with no step and no call
  Duration held = 0s;   // stopped, or in state D
  Duration idle = 0s;   // still, and neither computing nor seen to move data
};

struct RankView {
  int rank = 0;
  std::string host = {};
  const ProcessReport* command = nullptr;  // its own, or under `launch: node` its node's
  std::vector<const ProcessSnapshot*> processes = {};
  const ProcessSnapshot* probe = nullptr;   // the process that is the rank just now
  const ProcessSnapshot* member = nullptr;  // the one that joined the job's world as this rank
  std::int64_t steps = 0;
  StallTimers timers = {};
  bool has_unknown_parent = false;  // which may go on without it, or start it again

  [[nodiscard]] bool has_ended() const { return command != nullptr && command->ended; }
  // Whether its probe's word is fresh.
  [[nodiscard]] bool is_heard() const;
  // Whether it lives, and its probe cannot run.
  [[nodiscard]] bool is_silent() const {
    return probe != nullptr && probe->silent && probe->gone == 0 && !has_ended();
  }
  [[nodiscard]] Activity activity() const;
  [[nodiscard]] std::optional<Frame> place() const;
  [[nodiscard]] const Channel* channel(const std::string& id) const;
  // Whether it may be waiting for peers in a way that its probe cannot see.
  [[nodiscard]] bool is_unobserved() const {
    return probe != nullptr && !probe->unobserved.empty();
  }
  // The first call that its host has made and its GPU has not come to.
  [[nodiscard]] const RankCall* first_queued() const;
  // Of the process that trains; empty if there are none.
  [[nodiscard]] const TrainingSigns& signs() const;
  // "GPU 1 (its UUID)"
  [[nodiscard]] std::string gpu() const;
};

struct AttemptSnapshot {
  const JobSpec& spec;
  const Topology& topology;
  Master master;
  std::vector<RankView> ranks;
  std::shared_ptr<const InnerWorld> inner = {};  // if so, `spec` and `topology` are its

  [[nodiscard]] int size() const { return static_cast<int>(ranks.size()); }
  [[nodiscard]] std::vector<int> members_of(const Channel& channel) const;
  // Whether the ranks are C++ programs, to which the names of Python's functions mean nothing.
  [[nodiscard]] bool is_native() const;
};

// One report for each node; null for one that has not begun this attempt. While the script runs
// ranks of its own, the snapshot is of those.
AttemptSnapshot survey(const JobSpec& spec, const Topology& topology, const Master& master,
                       const std::vector<const NodeReport*>& reports);

// The rank that a process on this node belongs to.
int rank_of(const JobSpec& spec, const NodePlan& node, const ProcessSnapshot& process);
// Whether it only starts the ranks, as torchrun does.
bool is_launcher(const JobSpec& spec, const ProcessSnapshot& process);

}  // namespace muster
