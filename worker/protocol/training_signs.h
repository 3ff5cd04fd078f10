// What a probe has seen of training that goes on, and may be wrong.
#pragma once

#include "common/doc/boxed.h"
#include "worker/protocol/frame.h"

namespace muster {

// Of the first few batches that a data-parallel model was given.
struct ModelInputs {
  std::string channel = {};  // empty under FSDP
  std::string digest = {};
  std::optional<Frame> place = {};

  static Type describe();
};

// Of the first DistributedSampler that shuffled for training.
struct DataSplit {
  int part = 0, parts = 1;
  std::string seed = {};
  std::int64_t samples = 0;
  std::optional<Frame> place = {};

  static Type describe();
};

// Two passes of training in a row, over a loader that shuffles.
struct SameOrder {
  bool is_distributed = false;
  std::optional<Frame> place = {};

  static Type describe();
};

// Weights: they are no longer finite. NoSteps: a gradient scaler skips every step.
MUSTER_ENUM(LossHarm, None, Weights, NoSteps);

// The first that was not finite, since the last that was.
struct BadLoss {
  std::int64_t step = 0;
  std::string kind = {};  // "NaN" or "infinite"
  LossHarm harm = LossHarm::None;
  std::optional<Frame> place = {};

  static Type describe();
};

MUSTER_ENUM(IdleCause, Unknown, NoBackward, NoGradients, NoRate);

// No weight of the process has changed since its first step.
struct IdleOptimizer {
  IdleCause cause = IdleCause::Unknown;
  std::int64_t steps = 0;
  std::optional<Frame> place = {};

  static Type describe();
};

struct Growth {
  bool on_gpu = false;
  std::int64_t bytes_per_step = 0, steps = 0;
  double step_seconds = 0;
  std::int64_t room = 0;      // on its GPU, or on its machine
  std::string variable = {};  // that holds a graph of each step
  std::optional<Frame> place = {};

  static Type describe();
};

struct FileWrite {
  std::string path = {};
  std::int64_t step = 0;
  std::optional<Frame> place = {};

  static Type describe();
};

struct TrainingSigns {
  std::optional<ModelInputs> inputs = {};
  Boxed<DataSplit> split = {};
  Boxed<SameOrder> same_order = {};
  std::int64_t loss_checked = 0;  // the step of the last that it has seen
  Boxed<BadLoss> bad_loss = {};
  Boxed<IdleOptimizer> idle_optimizer = {};
  Boxed<Growth> growth = {};
  std::vector<FileWrite> writes = {};   // the first of each line that overwrites one
  std::optional<Frame> joined_at = {};  // where the probe told Trainer to use the CPU

  std::vector<std::optional<Frame>*> places();
  static Type describe();
};

}  // namespace muster
