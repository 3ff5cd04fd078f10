// Whether the data, the model and the loss suit each other. These throw FileError.
#pragma once

#include <cstdint>

#include "train/dataset.h"
#include "train/options.h"

namespace muster::runtime {

// Of the built-in models.
inline constexpr std::int64_t kImageSide = 28;
inline constexpr std::int64_t kClasses = 10;

bool is_floating(Dtype dtype);

// What can be told without LibTorch, and so before the job is joined.
void check_fit(const Options& options, const Dataset& dataset);

// `outputs` is the shape of what the model gave for `samples` samples.
void check_outputs(const Options& options, const Dataset& dataset, std::int64_t samples,
                   const Shape& outputs);

void check_labels(const Dataset& dataset, std::int64_t classes);

inline constexpr const char* kScriptIt = "save it with torch.jit._script.script(model).save(PATH)";

}  // namespace muster::runtime
