// Reductions one element at a time, on whole numbers so small that every type holds them exactly.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

#include "collectives/call.h"
#include "collectives/half.h"

namespace muster::runtime {

using Bytes = std::vector<std::byte>;
using Numbers = std::vector<double>;

inline constexpr Element kElements[] = {
    Element::Bool,  Element::UInt8,   Element::Int8,     Element::Int16,   Element::Int32,
    Element::Int64, Element::Float16, Element::BFloat16, Element::Float32, Element::Float64};
inline constexpr Reduction kReductions[] = {Reduction::Sum, Reduction::Mean, Reduction::Min,
                                            Reduction::Max, Reduction::Product};

inline Numbers draw(std::uint32_t seed, std::size_t count, Element element) {
  std::minstd_rand random(seed + 1);
  const int least = element == Element::Bool || element == Element::UInt8 ? 0 : -2;
  const int kinds = element == Element::Bool ? 2 : 3 - least;
  Numbers numbers(count);
  for (double& number : numbers) number = least + static_cast<int>(random() / 7 % kinds);
  return numbers;
}

inline Bytes encode(const Numbers& numbers, Element element) {
  const auto each = [&](const auto& convert) {
    Bytes bytes(numbers.size() * sizeof convert(0.0));
    std::byte* out = bytes.data();
    for (const double number : numbers) {
      const auto value = convert(number);
      std::memcpy(out, &value, sizeof value);
      out += sizeof value;
    }
    return bytes;
  };
  switch (element) {
    case Element::Bool: return each([](double it) { return it != 0; });
    case Element::Int16: return each([](double it) { return static_cast<std::int16_t>(it); });
    case Element::Int32: return each([](double it) { return static_cast<std::int32_t>(it); });
    case Element::Int64: return each([](double it) { return static_cast<std::int64_t>(it); });
    case Element::Float16:
      return each([](double it) { return to_float16(static_cast<float>(it)); });
    case Element::BFloat16:
      return each([](double it) { return to_bfloat16(static_cast<float>(it)); });
    case Element::Float32: return each([](double it) { return static_cast<float>(it); });
    case Element::Float64: return each([](double it) { return it; });
    default: return each([](double it) { return static_cast<std::int8_t>(it); });
  }
}

inline Numbers reduce_plainly(const std::vector<Numbers>& all, Reduction reduction) {
  Numbers result = all[0];
  for (std::size_t index = 0; index < result.size(); ++index) {
    double& value = result[index];
    for (std::size_t rank = 1; rank < all.size(); ++rank) {
      const double other = all[rank][index];
      value = reduction == Reduction::Min       ? std::min(value, other)
              : reduction == Reduction::Max     ? std::max(value, other)
              : reduction == Reduction::Product ? value * other
                                                : value + other;
    }
    if (reduction == Reduction::Mean) value /= static_cast<double>(all.size());
  }
  return result;
}

}  // namespace muster::runtime
