#include "collectives/reduce.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "reference.h"

namespace muster::runtime {
namespace {

template <class T>
T reduce_values(const std::vector<T>& values, const Reducer& reducer) {
  std::vector<const std::byte*> sources;
  sources.reserve(values.size());
  for (const T& value : values) sources.push_back(reinterpret_cast<const std::byte*>(&value));
  T result{};
  reducer(sources, sizeof result, reinterpret_cast<std::byte*>(&result));
  return result;
}

void expect_reference(const Reducer& reducer, std::size_t count) {
  std::vector<Numbers> all;
  std::vector<Bytes> inputs;
  inputs.reserve(4);
  for (std::uint32_t seed = 0; seed < 4; ++seed) {
    inputs.push_back(encode(all.emplace_back(draw(seed, count, reducer.element)), reducer.element));
  }
  const std::byte* sources[] = {inputs[0].data(), inputs[1].data(), inputs[2].data(),
                                inputs[3].data()};
  Bytes target(inputs[0].size());
  reducer(sources, target.size(), target.data(), inputs[2].data());
  EXPECT_TRUE(target == encode(reduce_plainly(all, reducer.reduction), reducer.element));
  EXPECT_TRUE(inputs[2] == target);
}

TEST(Reduce, MatchesTheReferenceWithEveryVectorWidthOfThisProcessor) {
  for (const Vectors vectors : {Vectors::Baseline, Vectors::Avx2, Vectors::Avx512}) {
    for (const Element element : kElements) {
      for (const Reduction reduction : kReductions) {
        if (vectors > widest_vectors() || (reduction == Reduction::Mean && !is_floating(element)))
          continue;
        SCOPED_TRACE(detail_of({0, 0, 0, Operation::AllReduce, element, reduction}));
        for (const std::size_t count : {1, 67, 1031}) {
          expect_reference({element, reduction, 0.25, vectors}, count);
        }
      }
    }
  }
}

TEST(Reduce, IntegersWrapRoundAndANanWins) {
  EXPECT_EQ(reduce_values<std::int32_t>({INT32_MAX, 1}, {Element::Int32}), INT32_MIN);
  EXPECT_EQ(reduce_values<std::int16_t>({-1, -1}, {Element::Int16, Reduction::Product}), 1);
  for (const Reduction reduction : {Reduction::Min, Reduction::Max}) {
    EXPECT_TRUE(std::isnan(reduce_values<float>({NAN, 1, 2}, {Element::Float32, reduction})));
    EXPECT_TRUE(std::isnan(reduce_values<float>({1, NAN, 2}, {Element::Float32, reduction})));
  }
}

TEST(Reduce, HalvesAreRoundedOnceAndTheirMeanDoesNotOverflow) {
  const std::uint16_t one = to_bfloat16(1), large = to_float16(60000);
  EXPECT_EQ(from_bfloat16(
                reduce_values<std::uint16_t>({to_bfloat16(256), one, one}, {Element::BFloat16})),
            258);
  EXPECT_EQ(reduce_values<std::uint16_t>({large, large}, {Element::Float16, Reduction::Mean, 0.5}),
            large);
}

TEST(Half, EveryFloat16HasItsValueAndTakesWhatIsNearest) {
  const auto value_of = [](int bits) {
    const int exponent = bits >> 10, fraction = bits & 0x3ff;
    return std::ldexp(static_cast<float>(exponent == 0 ? fraction : fraction + 0x400),
                      std::max(exponent, 1) - 25);
  };
  for (int bits = 0; bits < 0x7c00; ++bits) {
    const float value = value_of(bits), middle = (value + value_of(bits + 1)) / 2;
    ASSERT_EQ(from_float16(bits), value);
    ASSERT_EQ(from_float16(bits | 0x8000), -value);
    ASSERT_EQ(to_float16(-value), bits | 0x8000);
    ASSERT_EQ(to_float16(std::nextafter(middle, 0.0F)), bits);
    ASSERT_EQ(to_float16(middle), bits + bits % 2);
    ASSERT_EQ(to_float16(std::nextafter(middle, INFINITY)), bits + 1);
  }
  EXPECT_EQ(from_float16(to_float16(1e30F)), INFINITY);
  EXPECT_TRUE(std::isnan(from_float16(to_float16(NAN))));
}

TEST(Half, BFloat16RoundsTiesToEvenAndKeepsANan) {
  EXPECT_EQ(from_bfloat16(to_bfloat16(257)), 256);
  EXPECT_EQ(from_bfloat16(to_bfloat16(259)), 260);
  EXPECT_EQ(from_bfloat16(to_bfloat16(std::numeric_limits<float>::max())), INFINITY);
  EXPECT_TRUE(std::isnan(from_bfloat16(to_bfloat16(std::bit_cast<float>(0x7f800001)))));
}

}  // namespace
}  // namespace muster::runtime
