#include "backends/slurm/outcomes.h"

namespace muster {

std::optional<Outcome> outcome_of_slurm_state(std::string_view state) {
  const auto failure = [](Reason reason, const char* message, const char* hint) {
    return Outcome::failure({.reason = reason, .message = message, .hint = hint});
  };
  if (state.starts_with("CANCELLED")) return Outcome{Phase::Cancelled, "Cancelled in Slurm."};
  if (state == "TIMEOUT" || state == "DEADLINE") {
    return failure(
        Reason::TimeLimit, "Slurm ended the job at its time limit.",
        "Raise `timeLimit`, or set `slurm.requeueAtTimeLimit` to go on from a checkpoint.");
  }
  if (state == "PREEMPTED") {
    return failure(Reason::Preempted, "Slurm preempted the job.",
                   "Save checkpoints in MUSTER_CHECKPOINT_DIR, or use a partition or QOS that is "
                   "not preempted.");
  }
  if (state == "NODE_FAIL" || state == "BOOT_FAIL") {
    return failure(Reason::NodeLost, "Slurm lost one of the job's nodes.",
                   "`sinfo -R` says which, and `slurm.exclude` avoids it.");
  }
  if (state == "OUT_OF_MEMORY") {
    return failure(Reason::OutOfMemory, "Slurm ended the job for using more memory than it had.",
                   "Raise `memoryPerRank`.");
  }
  return std::nullopt;
}

}  // namespace muster
