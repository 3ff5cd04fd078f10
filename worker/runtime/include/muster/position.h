#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

namespace muster {

// How far training has come. Checkpoints are ordered by `step`; the rest is kept for the program.
struct Position {
  std::int64_t step = 0;                      // Optimizer steps done.
  int epoch = 0;                              // As given to Sampler::shuffle.
  std::size_t batch = 0;                      // Steps done in that epoch.
  std::map<std::string, double> values = {};  // Such as the best loss so far.
};

}  // namespace muster
