#include "collectives/call_queue.h"

#include <gtest/gtest.h>

#include <random>

#include "../error_of.h"
#include "ranks.h"

namespace muster::runtime {
namespace {

using enum CallQueue::Start;

TEST(CallQueue, WhatIsAwaitedRunsOnTheWaitingThread) {
  CallQueue queue;
  std::thread::id runner;
  const auto number = queue.add([&](bool) { runner = std::this_thread::get_id(); }, WhenAwaited);
  EXPECT_EQ(runner, std::thread::id());
  queue.wait(number);
  EXPECT_EQ(runner, std::this_thread::get_id());
}

TEST(CallQueue, WhatIsStartedRunsUnawaitedAfterThoseBeforeIt) {
  std::promise<bool> ran;
  bool first_ran = false;
  CallQueue queue;
  queue.add([&](bool) { first_ran = true; }, WhenAwaited);
  queue.add([&](bool in_background) { ran.set_value(first_ran && in_background); }, Now);
  EXPECT_TRUE(ran.get_future().get());
}

TEST(CallQueue, AnErrorEndsAllLaterTasksAndNoEarlierOne) {
  bool ran = false;
  CallQueue queue;
  queue.add([](bool) {}, Now);
  queue.add([](bool) { throw std::runtime_error("broken"); }, Now);
  queue.add([&](bool) { ran = true; }, Now);
  EXPECT_EQ(error_of<std::runtime_error>([&] { queue.wait(3); }), "broken");
  EXPECT_EQ(error_of<std::runtime_error>([&] { queue.wait(queue.add([](bool) {}, Now)); }),
            "broken");
  EXPECT_NO_THROW(queue.wait(1));
  EXPECT_FALSE(ran);
}

TEST(CallQueue, RanksAgreeWhicheverThreadMakesEachCall) {
  Ranks{"aab"}.run([](Communicator& ranks) {
    std::vector<std::vector<float>> all(200);
    std::mt19937 random(ranks.rank());
    CallQueue queue;
    for (std::uint64_t index = 0; index < all.size(); ++index) {
      all[index].assign(1 + index * 97, static_cast<float>(index));
      const auto number = queue.add([&, index](bool) { sum(ranks, index + 1, all[index]); },
                                    random() % 2 == 0 ? Now : WhenAwaited);
      if (random() % 4 == 0) queue.wait(1 + random() % number);
    }
    queue.wait(all.size());
    for (std::size_t index = 0; index < all.size(); ++index)
      EXPECT_EQ(all[index].back(), 3 * index);
  });
}

}  // namespace
}  // namespace muster::runtime
