#include <gtest/gtest.h>

#include <cmath>
#include <mutex>
#include <set>

#include "ranks.h"
#include "reference.h"

namespace muster::runtime {
namespace {

// Ranks cut their memory differently: only the bytes in order must correspond.
Buffer in_pieces(Bytes& bytes, std::size_t unit, std::uint32_t seed) {
  std::mt19937 random(seed);
  Buffer buffer;
  std::span<std::byte> rest(bytes);
  for (std::size_t cuts = random() % 4; cuts > 0; --cuts) {
    const std::size_t length = random() % (rest.size() / unit + 1) * unit;
    buffer.add(rest.first(length));
    rest = rest.subspan(length);
  }
  buffer.add(rest);
  return buffer;
}

void expect_reference(Communicator& ranks, Call call, std::size_t count) {
  const auto seed = static_cast<std::uint32_t>(call.number * 100);
  std::vector<Numbers> all;
  all.reserve(ranks.size());
  for (int rank = 0; rank < ranks.size(); ++rank)
    all.push_back(draw(seed + rank, count, call.element));
  call.bytes = count * size_of(call.element);

  Numbers given = all[ranks.rank()], expected;
  if (call.operation == Operation::AllReduce) expected = reduce_plainly(all, call.reduction);
  if (call.operation == Operation::Broadcast) expected = all[call.root];
  if (call.operation == Operation::AllGather) {
    for (const Numbers& part : all) expected.insert(expected.end(), part.begin(), part.end());
    given.insert(given.begin(), count * ranks.rank(), 0);
    given.resize(expected.size());
  }
  Bytes bytes = encode(given, call.element);
  ranks.run(call, in_pieces(bytes, size_of(call.element), seed + ranks.rank()));
  EXPECT_TRUE(bytes == encode(expected, call.element))
      << name_of(call.operation) << " " << detail_of(call) << " of " << count << ", call "
      << call.number;
}

void make_random_calls(Communicator& ranks) {
  std::mt19937 random(ranks.size());
  const auto pick = [&](const auto& choices) { return choices[random() % std::size(choices)]; };
  constexpr Operation kOperations[] = {Operation::AllReduce, Operation::AllReduce,
                                       Operation::AllReduce, Operation::Broadcast,
                                       Operation::AllGather};
  for (std::uint64_t number = 1; number <= 60; ++number) {
    Call call{.number = number, .operation = pick(kOperations), .element = pick(kElements)};
    if (call.operation == Operation::Broadcast)
      call.root = static_cast<int>(random() % ranks.size());
    if (call.operation == Operation::AllReduce) call.reduction = pick(kReductions);
    // Only these means are exact.
    if (call.reduction == Reduction::Mean && (!is_floating(call.element) || ranks.size() % 2 != 0))
      call.reduction = Reduction::Sum;
    const std::size_t most = std::size_t{1} << random() % 17;
    expect_reference(ranks, call, random() % most);
  }
}

class EveryLayout : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Collectives, EveryLayout, testing::ValuesIn(kLayouts),
                         [](const auto& it) { return it.param; });

TEST_P(EveryLayout, RandomCallsMatchTheReference) { Ranks{GetParam()}.run(make_random_calls); }

TEST_P(EveryLayout, CallsOfSeveralRoundsMatchTheReference) {
  Ranks{GetParam()}.run([](Communicator& ranks) {
    constexpr std::size_t kCount = 400'003;
    constexpr Element kType = Element::Float64;
    expect_reference(ranks, {1, 0, 0, Operation::AllReduce, kType}, kCount);
    expect_reference(ranks, {2, 0, ranks.size() - 1, Operation::Broadcast, kType}, kCount);
    expect_reference(ranks, {3, 0, 0, Operation::AllGather, kType}, kCount / 3);
  });
}

TEST_P(EveryLayout, AMeanThatRoundsIsTheSameBitsOnAllRanksEveryTime) {
  for (const std::size_t count : {100, 50'000}) {
    std::mutex mutex;
    std::set<std::vector<float>> results;
    Ranks{GetParam()}.run([&](Communicator& ranks) {
      for (std::uint64_t number = 1; number <= 2; ++number) {
        std::vector<float> values(count);
        for (std::size_t at = 0; at < count; ++at) {
          values[at] = std::sin(static_cast<float>(at)) + 0.1F * static_cast<float>(ranks.rank());
        }
        ranks.run({number, count * 4, 0, Operation::AllReduce, Element::Float32, Reduction::Mean},
                  buffer_of(values));
        const std::lock_guard lock(mutex);
        results.insert(values);
      }
    });
    ASSERT_EQ(results.size(), 1U);
    EXPECT_NEAR(results.begin()->at(7),
                std::sin(7.0) + 0.05 * static_cast<double>(GetParam().size() - 1), 1e-6);
  }
}

TEST_P(EveryLayout, NobodyLeavesABarrierBeforeAllHaveCome) {
  std::atomic<std::uint64_t> arrivals;
  Ranks{GetParam()}.run([&](Communicator& ranks) {
    for (std::uint64_t number = 1; number <= 100; ++number) {
      ++arrivals;
      ranks.run({.number = number}, {});
      EXPECT_GE(arrivals, number * ranks.size());
    }
  });
}

TEST(Collectives, RanksThatSpinGetTheSameResults) {
  Ranks{.layout = "aa", .cpus = {0, 1}}.run([](Communicator& ranks) {
    EXPECT_TRUE(ranks.may_spin());
    make_random_calls(ranks);
  });
}

TEST(Collectives, OneRankChangesNothing) {
  Communicator alone;
  make_random_calls(alone);
}

}  // namespace
}  // namespace muster::runtime
