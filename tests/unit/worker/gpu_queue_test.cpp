#include "worker/devices/gpu_queue.h"

#include <gtest/gtest.h>

#include "support/temporary_folder.h"

namespace muster {
namespace {

const Gpu kFirst{"0", "GPU-a"}, kSecond{"1", "GPU-b"};
const Instant kStart(1h);

GpuQueue join_line(const TemporaryFolder& scope, const std::vector<Gpu>& gpus, Duration submitted) {
  std::vector<LockBoard> boards;
  boards.push_back(LockBoard::of_machine(scope.path()).value());
  return {std::move(boards), gpus, Timestamp(submitted), kStart};
}

TEST(GpuQueue, GoesBySubmissionAndOnlyForTheSameGpus) {
  const TemporaryFolder scope, other_scope;
  const GpuQueue later = join_line(scope, {kFirst, kSecond}, 2s);
  std::optional earlier = join_line(scope, {kFirst}, 1s);
  EXPECT_TRUE(later.has_earlier_job(kFirst, kStart));
  EXPECT_FALSE(later.has_earlier_job(kSecond, kStart));
  EXPECT_FALSE(earlier->has_earlier_job(kFirst, kStart));
  EXPECT_FALSE(join_line(other_scope, {kFirst}, 3s).has_earlier_job(kFirst, kStart));
  earlier.reset();
  EXPECT_FALSE(later.has_earlier_job(kFirst, kStart));
}

TEST(GpuQueue, PassesAFrozenJobUntilItThaws) {
  const TemporaryFolder scope;
  const GpuQueue frozen = join_line(scope, {kFirst}, 1s);
  GpuQueue thawing = join_line(scope, {kFirst}, 2s);
  const GpuQueue last = join_line(scope, {kFirst}, 3s);
  EXPECT_FALSE(last.has_earlier_job(kFirst, kStart + 1min));
  thawing.show_life(kStart + 1min);
  EXPECT_TRUE(last.has_earlier_job(kFirst, kStart + 1min));
}

}  // namespace
}  // namespace muster
