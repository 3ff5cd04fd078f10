#include "controller/operator/work_queue.h"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace muster {
namespace {

TEST(WorkQueue, HoldsAKeyOnceAndHandsOutTheEarliest) {
  WorkQueue queue;
  queue.add("someday", now() + 24h);
  queue.add("brought forward", now() + 24h);
  queue.add("brought forward", now() - 2s);
  queue.add("twice", now() - 1s);
  queue.add("twice", now() + 24h);
  ASSERT_EQ(queue.backlog(), 2U);
  EXPECT_EQ(queue.take(), "brought forward");
  EXPECT_EQ(queue.take(), "twice");
  queue.done("brought forward");
  queue.done("twice");
  EXPECT_EQ(queue.backlog(), 0U);
}

TEST(WorkQueue, AKeyAddedWhileHeldComesBackOnlyWhenItIsDone) {
  WorkQueue queue;
  queue.add("held");
  ASSERT_EQ(queue.take(), "held");
  queue.add("held", now() - 1h);
  queue.add("other");
  EXPECT_EQ(queue.take(), "other");
  queue.done("held");
  ASSERT_EQ(queue.backlog(), 2U);
  EXPECT_EQ(queue.take(), "held");
}

TEST(WorkQueue, PausesDoubleUpToALimitUntilASuccess) {
  WorkQueue queue;
  std::vector<Duration> pauses(20);
  for (auto& pause : pauses) pause = queue.retry("job");
  EXPECT_EQ(pauses[5], 1600ms);
  EXPECT_EQ(pauses[6], 3200ms);
  EXPECT_EQ(pauses.back(), 15s);
  queue.done("job");
  EXPECT_LT(queue.retry("job"), 1600ms);
}

TEST(WorkQueue, ClosingReleasesWaitingWorkers) {
  WorkQueue queue;
  queue.add("someday", now() + 24h);
  std::thread worker([&] { EXPECT_EQ(queue.take(), std::nullopt); });
  queue.close();
  worker.join();
}

}  // namespace
}  // namespace muster
