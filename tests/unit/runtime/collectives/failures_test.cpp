#include <gtest/gtest.h>

#include <latch>

#include "../error_of.h"
#include "muster/errors.h"
#include "ranks.h"

namespace muster::runtime {
namespace {

constexpr const char* kSameCalls = "; every rank must make the same calls in the same order";

TEST(Failures, EverySurvivorNamesTheRankThatLeftAndKeepsFailing) {
  for (const std::string& layout : kLayouts) {
    for (int gone = 0; gone < std::ssize(layout); ++gone) {
      Ranks{layout}.run([&](Communicator& ranks) {
        std::vector<float> values(100'000, 1);
        sum(ranks, 1, values);
        EXPECT_EQ(values.back(), ranks.size());
        if (ranks.rank() == gone) return;
        for (const std::uint64_t number : {2, 3}) {
          EXPECT_EQ(error_of<PeerLost>([&] { sum(ranks, number, values); }),
                    "Connection closed by peer (rank " + std::to_string(gone) +
                        ") during all_reduce; look at that rank's output for the cause")
              << layout;
        }
      });
    }
  }
}

TEST(Failures, EveryRankNamesTheOneThatMadeAnotherCall) {
  constexpr Call kUsual{1, 400'000, 0, Operation::AllReduce, Element::Float32};
  const std::pair<Call, std::string> odd_calls[] = {
      {{.number = 1}, "barrier"},
      {{1, 4, 0, Operation::AllReduce, Element::Float32}, "all_reduce on 4 bytes (sum of float32)"},
      {{1, 400'000, 0, Operation::AllReduce, Element::Int32, Reduction::Max},
       "all_reduce on 400000 bytes (max of int32)"},
      {{1, 3'000'000, 1, Operation::Broadcast}, "broadcast on 3000000 bytes with root 1"}};
  const std::string others[] = {"1-3", "0, 2-3", "0-1, 3", "0-2"};
  for (const char* layout : {"aaaa", "aabb", "abbb", "abcd"}) {
    for (int odd = 0; odd < 4; ++odd) {
      for (const auto& entry : odd_calls) {
        Ranks{layout}.run([&](Communicator& ranks) {
          const Call call = ranks.rank() == odd ? entry.first : kUsual;
          std::vector<char> bytes(call.bytes);
          EXPECT_EQ(error_of<CollectiveMismatch>([&] { ranks.run(call, buffer_of(bytes)); }),
                    "Collective mismatch: rank " + std::to_string(odd) + " called " + entry.second +
                        " while ranks " + others[odd] +
                        " called all_reduce on 400000 bytes (sum of float32), as collective 1" +
                        kSameCalls)
              << layout;
        });
      }
    }
  }
}

TEST(Failures, RanksThatEachThinkTheyAreTheRootAreToldSo) {
  Ranks{"aa"}.run([](Communicator& ranks) {
    std::vector<char> bytes(8);
    EXPECT_EQ(
        error_of<CollectiveMismatch>([&] {
          ranks.run({5, 8, ranks.rank(), Operation::Broadcast}, buffer_of(bytes));
        }),
        std::string("Collective mismatch: rank 0 called broadcast on 8 bytes with root 0 while "
                    "rank 1 called broadcast on 8 bytes with root 1, as collective 5") +
            kSameCalls);
  });
}

TEST(Failures, AMismatchOfManyRanksStaysShort) {
  std::vector<Call> calls(512, {.number = 9});
  for (int rank = 0; rank < 8; ++rank) calls[rank] = {9, rank + 1U, 0, Operation::AllGather};
  EXPECT_EQ(describe_mismatch(calls),
            "rank 0 called all_gather on 1 byte while rank 1 called all_gather on 2 bytes and "
            "ranks 8-511 called barrier, as collective 9");
}

TEST(Failures, ATimeOutNamesTheRankThatNeverCame) {
  for (const char* layout : {"aaa", "abc"}) {
    std::latch over(2);
    Ranks{layout}.run([&](Communicator& ranks) {
      if (ranks.rank() == 1) return over.wait();
      ranks.set_timeout(std::chrono::milliseconds(ranks.rank() == 2 ? 1 : 100'000));
      const std::string error = error_of<CollectiveTimeout>([&] { ranks.run({.number = 1}, {}); });
      over.count_down();
      // Rank 0 may not have come yet either.
      EXPECT_TRUE(error.starts_with("barrier timed out waiting for rank 1;") ||
                  error.starts_with("barrier timed out waiting for ranks 0-1;"))
          << error;
    });
  }
}

TEST(Failures, AnotherThreadCanEndAWait) {
  for (const char* layout : {"aa", "ab"}) {
    std::latch over(1);
    Ranks{layout}.run([&](Communicator& ranks) {
      if (ranks.rank() == 1) return over.wait();
      auto waiting = std::async(std::launch::async, [&] { ranks.run({.number = 1}, {}); });
      ranks.abandon();
      EXPECT_THROW(waiting.get(), PeerLost);
      over.count_down();
    });
  }
}

}  // namespace
}  // namespace muster::runtime
