#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace muster::runtime {

// The samples of one forward pass. Only the first `counted` add to the loss.
struct Pass {
  std::vector<std::size_t> samples;
  std::size_t counted = 0;
};

// Cuts a rank's share of a step into as few passes as hold it, of even sizes. Batch normalization
// cannot train on one sample, so one that is left alone gets a companion from the split.
std::vector<Pass> cut_into_passes(std::span<const std::size_t> share, std::size_t batch_size,
                                  std::size_t split_size);

}  // namespace muster::runtime
