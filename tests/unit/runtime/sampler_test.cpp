#include "muster/sampler.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

namespace muster::runtime {
namespace {

using Samples = std::vector<std::size_t>;

Samples order_of(const Sampler& sampler) {
  Samples order;
  for (std::size_t step = 0; step < sampler.steps(); ++step) {
    std::ranges::copy(sampler.own_batch(step), std::back_inserter(order));
  }
  return order;
}

TEST(Sampler, RanksTogetherTakeTheBatchesOfOneRankAndEachSampleOnce) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const std::size_t size = 1 + random() % 100;
    const int batch_size = static_cast<int>(1 + random() % 9);
    const int world_size = static_cast<int>(1 + random() % 6);
    SCOPED_TRACE(testing::Message() << size << " by " << batch_size << " on " << world_size);
    Sampler alone(size, batch_size * world_size, 0, 1);
    alone.shuffle(trial, 1);

    std::vector<Samples> joined(alone.steps());
    for (int rank = 0; rank < world_size; ++rank) {
      Sampler sampler(size, batch_size, rank, world_size);
      sampler.shuffle(trial, 1);
      ASSERT_EQ(sampler.steps(), alone.steps());
      for (std::size_t step = 0; step < sampler.steps(); ++step) {
        EXPECT_LE(std::ssize(sampler.own_batch(step)), batch_size);
        std::ranges::copy(sampler.own_batch(step), std::back_inserter(joined[step]));
      }
    }
    for (std::size_t step = 0; step < alone.steps(); ++step) {
      EXPECT_TRUE(std::ranges::equal(joined[step], alone.own_batch(step)));
    }
    Samples every(size);
    std::iota(every.begin(), every.end(), std::size_t{0});
    EXPECT_TRUE(std::ranges::is_permutation(order_of(alone), every));
  }
}

TEST(Sampler, OrderDependsOnSeedAndEpochAlone) {
  Sampler sampler(50, 8, 0, 1);
  const auto shuffled = [&](std::uint64_t seed, int epoch) {
    sampler.shuffle(seed, epoch);
    return order_of(sampler);
  };
  const Samples first = shuffled(1, 1);
  EXPECT_NE(shuffled(1, 2), first);
  EXPECT_NE(shuffled(2, 1), first);
  EXPECT_NE(shuffled(1 + (1ULL << 32), 1), first);
  EXPECT_EQ(shuffled(1, 1), first);
}

TEST(Sampler, RefusesWhatItCannotDeal) {
  EXPECT_THROW(Sampler(10, 0, 0, 1), std::invalid_argument);
  EXPECT_THROW(Sampler(10, 2, 2, 2), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(Sampler(10, 2, 0, 2).own_batch(3)), std::out_of_range);
}

}  // namespace
}  // namespace muster::runtime
