// Watches a job's ranks from outside for a few seconds. It sends no signal, and pauses nothing
// unless it is asked for native frames.
#pragma once

#include "cli/inspect/rank_search.h"
#include "worker/agent/py_spy.h"

namespace muster {

struct ObservedRank {
  int rank = 0;
  pid_t pid = 0;
  std::vector<Frame> frames = {};  // innermost first, where it mostly was; none if unread
  std::string thread = {};         // named if that is not the main thread's stack
  bool is_exiting = false;         // its script has ended
  bool has_stayed = false;         // at one line of the user's code
  bool has_woken = false;          // the thread that trains has slept and woken again
  bool is_in_timed_sleep = false;
  bool uses_nccl = false;
  Activity activity = Activity::Unknown;
  OtherStacks others = {};

  [[nodiscard]] std::optional<Frame> place() const;
};

struct ObservedJob {
  std::vector<ObservedRank> ranks;
  std::optional<int> world_size = {};
  bool is_on_one_node = true;
  std::string working_dir = {};
  Duration watched = 0s;
};

// Secrets are taken out of the source lines.
ObservedJob observe_job(const FoundJob& found, StackDepth depth);

}  // namespace muster
