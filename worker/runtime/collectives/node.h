#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/descriptor.h"
#include "collectives/call.h"
#include "collectives/failure.h"
#include "collectives/shared_memory.h"

namespace muster::runtime {

// One rank's view of the memory that it shares with the others of its node. The first is the head.
//
// They work in rounds, each with at least one meet(). What a member writes before a meeting, the
// others may read until their first meeting of the next round. Rounds take turns at two sets of
// slots, so nobody can get far enough ahead to overwrite what another still reads.
class Node {
 public:
  static std::size_t bytes_needed(std::size_t members, std::size_t chunk_bytes);

  // `file` is zeroed, and has bytes_needed(). A member that is alone needs none.
  Node(std::vector<int> ranks, int index, std::size_t chunk_bytes, const Descriptor& file);

  [[nodiscard]] int size() const { return static_cast<int>(ranks_.size()); }
  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] std::size_t chunk_bytes() const { return chunk_bytes_; }

  void next_round() { side_ ^= 1; }
  [[nodiscard]] Call& call_of(int member) const;
  [[nodiscard]] std::span<std::byte> slot_of(int member) const;
  [[nodiscard]] std::span<std::byte> result() const { return slot_of(size()); }

  // Returns when all members have called it as often. Throws Failure.
  void meet(const char* during, const Patience& patience);

  // Makes the others' meetings throw it, unless another failure has come first.
  void announce(const Failure& failure);

 private:
  struct Board;
  struct MemberState;

  [[nodiscard]] Board& board() const;
  [[nodiscard]] MemberState& state_of(int member) const;
  [[nodiscard]] bool have_all_come() const;
  [[nodiscard]] bool spin() const;
  void sleep(const char* during, const Patience& patience) const;
  void check_on_absent(const char* during, bool is_overdue) const;

  std::vector<int> ranks_;
  int index_;
  std::size_t chunk_bytes_;
  std::shared_ptr<std::byte> memory_;
  Presence presence_;
  std::uint32_t meetings_ = 0;
  int side_ = 0;
};

}  // namespace muster::runtime
