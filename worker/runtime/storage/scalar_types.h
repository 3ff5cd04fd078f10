#pragma once

#include <c10/core/ScalarType.h>

#include <algorithm>
#include <optional>

#include "storage/array.h"

namespace muster::runtime {

// In the order of Dtype.
inline constexpr c10::ScalarType kScalarTypes[] = {
    c10::kBool,   c10::kByte,          c10::kChar,        c10::kShort,
    c10::kInt,    c10::kLong,          c10::kUInt16,      c10::kUInt32,
    c10::kUInt64, c10::kHalf,          c10::kBFloat16,    c10::kFloat,
    c10::kDouble, c10::kFloat8_e4m3fn, c10::kFloat8_e5m2, c10::kComplexFloat};
static_assert(std::size(kScalarTypes) == std::size(kDtypes));

inline c10::ScalarType scalar_type_of(Dtype dtype) { return kScalarTypes[static_cast<int>(dtype)]; }

inline std::optional<Dtype> dtype_of(c10::ScalarType type) {
  const auto* found = std::ranges::find(kScalarTypes, type);
  if (found == std::end(kScalarTypes)) return std::nullopt;
  return static_cast<Dtype>(found - std::begin(kScalarTypes));
}

}  // namespace muster::runtime
