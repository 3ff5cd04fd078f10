// Tells a run's own checkpoints from those that another run left, or is writing, in its folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "storage/manifest.h"
#include "train/dataset.h"
#include "train/options.h"

namespace muster::runtime {

// Beyond a checkpoint's settings, what decides its weights. It is saved among a position's values.
using Recipe = std::map<std::string, double>;

// It reads the training split, up to 1 GiB of each part.
Recipe recipe_of(const Options& options, const Dataset& dataset);

struct Run {
  Settings settings;
  Recipe recipe;
  std::int64_t last_step = 0;
};

// Why `run` may neither resume the checkpoint at `path` nor save beside it. Empty if it may.
std::string why_not_ours(const std::filesystem::path& path, const Manifest& manifest,
                         const Run& run);

}  // namespace muster::runtime
