// Where a probe has seen its rank's time go, since its first step.
#pragma once

#include "worker/protocol/frame.h"

namespace muster {

// Data, forward, backward, optimizer, waiting and other, as StepPart has them; then checkpoints.
constexpr std::size_t kTimedParts = 7, kTimedCheckpoints = 6;

// A rank may send any number.
Duration from_seconds(double seconds);

struct PartTime {
  double seconds = 0;
  std::optional<Frame> place = {};  // on which most of them were spent

  static Type describe();
};

struct StepChange {
  std::int64_t step = 0;
  double before = 0, after = 0;  // a step's seconds
  int part = 0;                  // that grew the most

  static Type describe();
};

struct StepTimes {
  std::int64_t steps = 0;  // that `parts` are of: not all short ones, and none that paused
  std::vector<PartTime> parts = {};
  bool on_gpu = false;
  double trained_for = 0, evaluating = 0, compiling = 0, checkpointing = 0;
  std::optional<int> loader_workers = {};
  std::optional<StepChange> slowdown = {};
  std::string trace = {};  // as RankProfile's

  double sampled_for = 0, cpu_seconds = 0;
  double cpu_wait_seconds = 0;  // for which the thread that trains could have run, and had no CPU
  int cpus = 0;
  std::int64_t memory = 0;
  std::optional<std::int64_t> gpu_memory = {};
  std::optional<double> gpu_use = {};

  static Type describe();
};

// In seconds, to the microsecond.
double mean_step(const StepTimes& times);

// What the script loaded before its first step, and when it last saved.
struct Resume {
  bool has_loaded = false, is_own_folder = false, has_optimizer_state = false;
  std::optional<std::int64_t> optimizer_step = {};
  std::optional<std::int64_t> stored_step = {};  // it may count from 0 or from 1
  std::optional<std::int64_t> saved_step = {};   // among this process's

  static Type describe();
};

}  // namespace muster
