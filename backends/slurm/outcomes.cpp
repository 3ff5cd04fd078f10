#include "backends/slurm/outcomes.h"

#include "jobspec/plan/topology.h"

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

std::optional<Outcome> step_out_of_memory(const JobSpec& spec, std::string_view srun_output) {
  for (const std::string& line : split(srun_output, '\n')) {
    // "srun: error: node2: task 1: Out Of Memory", or "node[1-2]: tasks 0-1"
    const Strings words = split(replace_all(line, ":", ""), ' ');
    if (!line.starts_with("srun: ") || !line.ends_with(": Out Of Memory") || words.size() < 8)
      continue;
    Verdict verdict{
        .reason = Reason::OutOfMemory,
        .message = formatted("The job ran out of memory on {}, and Slurm killed its whole step.",
                             printable(words[words.size() - 6])),
        .hint =
            "Raise `memoryPerRank`, or lower the batch size or the number of DataLoader "
            "workers. With `--oom-kill-step=0` in `slurm.options`, muster can name the rank."};
    const auto node = parse_integer(words[words.size() - 4]).value_or(-1);
    if (node >= 0 && node < spec.nodes && !spec.outlives_a_node())
      verdict.culprits = Topology::requested(spec).nodes.at(node).rank_numbers();
    return Outcome::failure(std::move(verdict));
  }
  return std::nullopt;
}

}  // namespace muster
