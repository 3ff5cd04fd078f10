// What must be equal between a run and its checkpoints, and among a run's ranks.
#pragma once

#include <string>

#include "storage/manifest.h"
#include "train/dataset.h"
#include "train/options.h"

namespace muster::runtime {

// What gives a checkpoint's tensors and position their meaning.
Settings resumable_settings(const Options& options, const Dataset& dataset, int world_size);

// `resumable`, and all else that decides a rank's updates and collectives, as one text.
std::string shared_settings(const Options& options, Settings resumable);

// Takes two results of shared_settings, and throws unless they are equal.
void check_same_as_rank_0(const Options& options, const std::string& own, const std::string& first);

}  // namespace muster::runtime
