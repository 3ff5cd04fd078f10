#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

#include "collectives/streaming_copy.h"

namespace muster::runtime {

// Pieces of memory taken as one run of bytes, so that many tensors need not be joined first.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::span<std::byte> piece) { add(piece); }

  void add(std::span<std::byte> piece) {
    if (piece.empty()) return;
    pieces_.push_back({piece.data(), size_, size_ + piece.size()});
    size_ += piece.size();
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  // Calls `visit(memory, distance from start)` for each part of that range.
  template <class Visit>
  void for_range(std::size_t start, std::size_t length, const Visit& visit) const {
    auto piece = std::ranges::upper_bound(pieces_, start, {}, &Piece::end);
    for (std::size_t at = start; at < start + length; ++piece) {
      const std::size_t end = std::min(piece->end, start + length);
      visit(std::span(piece->data + (at - piece->start), end - at), at - start);
      at = end;
    }
  }

  // `into` is shared memory.
  void read(std::size_t start, std::span<std::byte> into) const {
    for_range(start, into.size(), [&](std::span<std::byte> part, std::size_t distance) {
      copy_for_another_core(into.data() + distance, part.data(), part.size());
    });
  }

  void write(std::size_t start, std::span<const std::byte> from) const {
    for_range(start, from.size(), [&](std::span<std::byte> part, std::size_t distance) {
      std::memcpy(part.data(), from.data() + distance, part.size());
    });
  }

 private:
  struct Piece {
    std::byte* data;
    std::size_t start, end;
  };

  std::vector<Piece> pieces_;
  std::size_t size_ = 0;
};

}  // namespace muster::runtime
