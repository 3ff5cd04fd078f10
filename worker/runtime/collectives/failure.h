#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <span>
#include <string>

#include "collectives/call.h"

namespace muster::runtime {

// Why the job's collectives have stopped. It is thrown within this folder, and passed from rank to
// rank as it lies in memory, so that all blame the same rank and not the one that told them.
// The agent goes by words in these texts: see worker/diagnosis/symptoms.cpp.
struct Failure {
  enum class Kind : std::uint32_t { PeerLost, Mismatch, Timeout };

  static Failure lost(int rank, const std::string& during);
  static Failure mismatch(std::span<const Call> calls);
  static Failure timeout(const std::string& whom, const std::string& during);

  // As the CollectiveError of its kind.
  [[noreturn]] void raise() const;

  Kind kind = Kind::PeerLost;
  std::array<char, 1020> text = {};
};

// How one rank waits for others.
struct Patience {
  std::chrono::milliseconds timeout{};
  bool may_spin = false;
  const std::atomic<bool>* is_leaving = nullptr;  // Set by another thread, it ends the wait.
};

}  // namespace muster::runtime
