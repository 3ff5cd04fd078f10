#include "muster/sampler.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>

#include "base/share.h"

namespace muster {

Sampler::Sampler(std::size_t samples, int batch_size, int rank, int world_size)
    : order_(samples),
      joined_size_(static_cast<std::size_t>(batch_size) * static_cast<std::size_t>(world_size)),
      rank_(rank),
      world_size_(world_size) {
  if (batch_size < 1 || rank < 0 || rank >= world_size) {
    throw std::invalid_argument("Sampler was given batches of " + std::to_string(batch_size) +
                                " for rank " + std::to_string(rank) + " of " +
                                std::to_string(world_size) +
                                "; pass a size of 1 or more, job.rank() and job.size()");
  }
  std::iota(order_.begin(), order_.end(), std::size_t{0});
}

Sampler Sampler::with_joined_batch(std::size_t samples, std::size_t joined_size, int rank,
                                   int world_size) {
  Sampler sampler(samples, joined_size > 0 ? 1 : 0, rank, world_size);
  sampler.joined_size_ = joined_size;
  return sampler;
}

void Sampler::shuffle(std::uint64_t seed, int epoch) {
  std::seed_seq words{seed, seed >> 32, static_cast<std::uint64_t>(epoch)};
  std::mt19937_64 random(words);
  std::iota(order_.begin(), order_.end(), std::size_t{0});
  // Not std::shuffle: its draws are unspecified, and ranks on different hosts must agree.
  for (std::size_t left = order_.size(); left > 1; --left) {
    std::swap(order_[left - 1], order_[random() % left]);
  }
}

std::size_t Sampler::steps() const { return (order_.size() + joined_size_ - 1) / joined_size_; }

std::span<const std::size_t> Sampler::joined_batch(std::size_t step) const {
  if (step >= steps()) {
    throw std::out_of_range("Sampler was asked for batch " + std::to_string(step) + " of " +
                            std::to_string(steps()) +
                            "; count from 0, and resume with the same batch size");
  }
  const std::size_t first = step * joined_size_;
  return std::span(order_).subspan(first, std::min(joined_size_, order_.size() - first));
}

std::span<const std::size_t> Sampler::own_batch(std::size_t step) const {
  return runtime::share_of(joined_batch(step), rank_, world_size_);
}

}  // namespace muster
