// What lies beside a rank's own line: its DataLoader worker, its other threads, and native frames.
#pragma once

#include "worker/diagnosis/attempt_snapshot.h"

namespace muster {

// Of the first of `culprits`.
std::vector<Evidence> other_stacks(const AttemptSnapshot& snapshot,
                                   const std::vector<int>& culprits);
std::vector<Evidence> other_stacks(int rank, const OtherStacks& stacks,
                                   const std::string& working_dir);

// Moves a verdict on a rank that waits for its DataLoader to the line of the worker.
void point_at_stuck_worker(const RankView& view, const std::string& working_dir, Verdict& verdict);
void point_at_stuck_worker(const LoaderWorker& worker, const std::optional<Frame>& waits_at,
                           const std::string& working_dir, Verdict& verdict);
// The same for a rank that failed because a worker had crashed.
void point_at_crashed_worker(const RankView& view, const std::string& working_dir,
                             Verdict& verdict);

// The pids whose native frames a verdict is to show.
std::vector<int> stalled_processes(const AttemptSnapshot& snapshot, const Verdict& verdict);
// Adds to a stall's verdict what was read as its ranks were stopped.
void add_last_look(const AttemptSnapshot& snapshot, Verdict& verdict);

}  // namespace muster
