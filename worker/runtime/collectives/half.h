// The two 16-bit floating-point formats, in integer arithmetic that compilers vectorise.
// Both round to the nearest, and ties to even.
#pragma once

#include <bit>
#include <cstdint>

namespace muster::runtime {

inline float from_bfloat16(std::uint16_t half) {
  return std::bit_cast<float>(std::uint32_t{half} << 16);
}

inline std::uint16_t to_bfloat16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
  return static_cast<std::uint16_t>(is_nan ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

inline float from_float16(std::uint16_t half) {
  const std::uint32_t sign = std::uint32_t{half} >> 15 << 31;
  const std::int32_t size = half & 0x7fff;
  const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(size) * 0x1p-24F);
  const auto moved = static_cast<std::uint32_t>(size) << 13;
  const std::uint32_t rest = size >= 0x7c00 ? moved | 0x7f800000 : moved + ((127 - 15) << 23);
  return std::bit_cast<float>(sign | (size < 0x400 ? subnormal : rest));
}

inline std::uint16_t to_float16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t size = bits & 0x7fffffff;
  // The last place of 0.5 is worth 2^-24, as is that of a subnormal, so the addition rounds.
  const auto subnormal = std::bit_cast<std::uint32_t>(std::bit_cast<float>(size) + 0.5F) & 0x7ff;
  const std::uint32_t normal = (size - ((127 - 15) << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  const std::uint32_t finite = size < 0x38800000 ? subnormal : normal;
  const std::uint32_t beyond = size > 0x7f800000 ? 0x7e00 : 0x7c00;
  return static_cast<std::uint16_t>((bits >> 31 << 15) | (size < 0x47800000 ? finite : beyond));
}

}  // namespace muster::runtime
