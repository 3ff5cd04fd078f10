#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace muster::runtime {

enum class Dtype : std::uint8_t {
  Bool,
  U8,
  I8,
  I16,
  I32,
  I64,
  U16,
  U32,
  U64,
  F16,
  BF16,
  F32,
  F64,
  F8E4M3,
  F8E5M2,
  C64
};

struct DtypeFacts {
  std::string_view name;  // As safetensors spells it.
  std::size_t bytes;
};

// In the order of Dtype.
inline constexpr DtypeFacts kDtypes[] = {{"BOOL", 1}, {"U8", 1},      {"I8", 1},      {"I16", 2},
                                         {"I32", 4},  {"I64", 8},     {"U16", 2},     {"U32", 4},
                                         {"U64", 8},  {"F16", 2},     {"BF16", 2},    {"F32", 4},
                                         {"F64", 8},  {"F8_E4M3", 1}, {"F8_E5M2", 1}, {"C64", 8}};

constexpr const DtypeFacts& facts_of(Dtype dtype) { return kDtypes[static_cast<int>(dtype)]; }

using Shape = std::vector<std::int64_t>;

// A dense array in row-major order. It borrows its bytes, which may be unaligned.
struct Array {
  Dtype dtype = Dtype::U8;
  Shape shape;
  std::string_view bytes;
};

inline std::string describe_shape(std::span<const std::int64_t> shape) {
  std::string text;
  for (const std::int64_t extent : shape) {
    text += (text.empty() ? "" : ", ") + std::to_string(extent);
  }
  return "[" + text + "]";
}

// Such as "F32 [3, 2]".
inline std::string describe_type(Dtype dtype, std::span<const std::int64_t> shape) {
  return std::string(facts_of(dtype).name) + " " + describe_shape(shape);
}

}  // namespace muster::runtime
