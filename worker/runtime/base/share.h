#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace muster::runtime {

// Piece `index` of `count` consecutive pieces, as equal as cuts at multiples of `unit` allow.
// It may be empty.
template <class T>
std::span<T> share_of(std::span<T> whole, int index, int count, std::size_t unit = 1) {
  const std::size_t units = (whole.size() + unit - 1) / unit;
  const auto boundary = [&](int piece) {
    const std::size_t before =
        units * static_cast<std::size_t>(piece) / static_cast<std::size_t>(count);
    return std::min(before * unit, whole.size());
  };
  return whole.subspan(boundary(index), boundary(index + 1) - boundary(index));
}

}  // namespace muster::runtime
