#pragma once

#include <cstddef>
#include <span>

#include "collectives/call.h"

namespace muster::runtime {

enum class Vectors { Baseline, Avx2, Avx512 };

// The widest that this processor has.
Vectors widest_vectors();

struct Reducer {
  Element element = Element::Bytes;
  Reduction reduction = Reduction::Sum;
  double scale = 1;  // Multiplies a Mean's sum.
  Vectors vectors = widest_vectors();

  // Combines `bytes` of each source, from first to last, into `target` and into `copy` unless that
  // is null. Either may be one of the sources. 16-bit floats are rounded once, at the end. The
  // result does not depend on `vectors`.
  void operator()(std::span<const std::byte* const> sources, std::size_t bytes, std::byte* target,
                  std::byte* copy = nullptr) const;
};

}  // namespace muster::runtime
