#pragma once

#include <cstddef>
#include <span>

namespace muster::runtime {

// Piece `index` of `count` consecutive pieces whose sizes differ by at most one. It may be empty.
template <class T>
std::span<T> share_of(std::span<T> whole, int index, int count) {
  const auto boundary = [&](int piece) {
    return whole.size() * static_cast<std::size_t>(piece) / static_cast<std::size_t>(count);
  };
  return whole.subspan(boundary(index), boundary(index + 1) - boundary(index));
}

}  // namespace muster::runtime
