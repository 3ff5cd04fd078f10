#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

#include "collectives/call.h"

namespace muster::runtime {

// Line 0 stands for none.
using Place = std::source_location;

struct CallEntry {
  Call call;
  Place place;
};

struct StepEntry {
  std::chrono::duration<double> took{}, waited{}, in_backward{};
};

struct ModelEntry {
  std::string digest;
  std::int64_t tensors = 0, elements = 0;
  std::vector<std::string> shapes;  // The first few.
  int ordinal = 0;
  bool is_built = false;
  Place place;
};

enum class Membership { Joining, Joined, Failed };

// What a rank tells its agent about itself.
struct RankState {
  static constexpr std::size_t kCallsKept = 16;
  static constexpr std::size_t kStepsKept = 240;

  int slot = 0, rank = 0, size = 1, ordinal = 1;
  std::string master_host;
  int master_port = 0;
  std::chrono::milliseconds timeout{};
  Membership membership = Membership::Joining;
  Place joined_at;

  Place place;  // Of its latest call to the library.
  std::string doing;
  std::int64_t beat = 0, pulse = 0;

  std::array<CallEntry, kCallsKept> calls;  // By number, modulo.
  std::uint64_t entered = 0, finished = 0, awaited = 0;

  std::array<StepEntry, kStepsKept> timings;  // By count, modulo.
  std::size_t steps_timed = 0;
  Place slowest_place;  // Where the last step's longest stretch of its own work began.
  std::int64_t steps = 0;

  std::optional<ModelEntry> model;
  std::optional<std::string> raised;
  bool has_ended = false;
  std::optional<int> exit_code;
};

// As worker/protocol/process_snapshot.h declares it.
std::string snapshot_line(const RankState& state);
std::string stack_text(const RankState& state);

// What follows `{"serial":N,"call":{"number":N,` in a note for worker/agent/black_box.cpp.
std::string note_template(const RankState& state, const CallEntry& entry);

}  // namespace muster::runtime
