#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace muster {

// Deals one pass over a split to the ranks. Every sample comes exactly once, with no padding, and
// every rank has the same number of steps, so a rank's share of the last one may be empty.
// The joined batches depend only on batch_size * world_size, not on how many ranks share them.
class Sampler {
 public:
  Sampler(std::size_t samples, int batch_size, int rank, int world_size);
  // For a run whose joined batches must stay the same with another number of ranks.
  static Sampler with_joined_batch(std::size_t samples, std::size_t joined_size, int rank,
                                   int world_size);

  // The order depends on these two alone, and is the same with every standard library.
  void shuffle(std::uint64_t seed, int epoch);

  [[nodiscard]] std::size_t steps() const;
  [[nodiscard]] std::span<const std::size_t> joined_batch(std::size_t step) const;
  [[nodiscard]] std::span<const std::size_t> own_batch(std::size_t step) const;

 private:
  std::vector<std::size_t> order_;
  std::size_t joined_size_;
  int rank_;
  int world_size_;
};

}  // namespace muster
