#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "descriptor.h"

namespace muster::runtime {

// Supervisors take the opening words to mean that this rank is a victim: keep them.
class PeerLost : public std::runtime_error {
 public:
  PeerLost(int rank, const std::string& during)
      : std::runtime_error("Connection closed by peer (rank " + std::to_string(rank) + ") during " +
                           during + "; look at that rank's output for the cause") {}
};

// The two connections to a neighbour. Data only ever flows to the next rank. A rank that gives up
// first says on `notices` whom it lost, so that all ranks blame the one that died and not the
// neighbour that followed it; inside the data, that could not be told from a tensor's bytes.
struct Link {
  Descriptor data;
  Descriptor notices;
};

// Blocking collectives. All ranks must make the same calls, with the same sizes, in the same order.
// Each throws PeerLost, or std::runtime_error once nothing has moved for the time-out.
class Ring {
 public:
  Ring() = default;  // One rank alone.
  Ring(int rank, int size, Link previous, Link next, std::chrono::milliseconds timeout);

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  // Sums in place. Every rank ends with the same bits.
  void all_reduce(std::span<float> values);
  void all_reduce(std::span<double> values);
  void broadcast(std::span<std::byte> bytes, int root);
  void barrier();

 private:
  template <class T>
  void sum(std::span<T> values, const char* operation);
  void exchange(std::span<const std::byte> to_next, std::span<std::byte> from_previous,
                const char* operation);
  [[noreturn]] void give_up(const Link& broken, int neighbour, const char* operation);
  [[nodiscard]] int rank_at(int offset) const { return (rank_ + offset + size_) % size_; }

  int rank_ = 0;
  int size_ = 1;
  Link previous_;
  Link next_;
  std::chrono::milliseconds timeout_{};
  std::vector<std::byte> scratch_;
};

}  // namespace muster::runtime
