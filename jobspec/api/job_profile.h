// Why a job is as slow as it is.
#pragma once

#include <array>

#include "common/doc/reflect.h"

namespace muster {

enum class StepPart { Data, Forward, Backward, Optimizer, Waiting, Other };
const Strings& names_of(StepPart);
constexpr std::array kStepParts{StepPart::Data,      StepPart::Forward, StepPart::Backward,
                                StepPart::Optimizer, StepPart::Waiting, StepPart::Other};

struct Shares {
  double data = 0, forward = 0, backward = 0, optimizer = 0, waiting = 0, other = 0;

  // From each part's seconds. They are rounded, and still sum to 1.
  static Shares of(const std::array<double, kStepParts.size()>& seconds);
  [[nodiscard]] double operator[](StepPart part) const;
  static Type describe();
};

struct SystemUse {
  std::optional<double> cpus = {};
  std::optional<std::int64_t> memory_bytes = {};
  std::optional<double> gpu_use = {};
  std::optional<std::int64_t> gpu_memory_bytes = {};

  static Type describe();
};

struct RankProfile {
  int rank = 0;
  std::int64_t steps = 0;
  double step_seconds = 0;
  Shares shares = {};
  SystemUse system = {};
  std::string trace = {};

  static Type describe();
};

struct Bottleneck {
  StepPart part = StepPart::Other;
  std::vector<int> culprits = {};
  std::string location = {}, source = {}, message = {}, hint = {};

  static Type describe();
};

struct Slowdown {
  std::int64_t step = 0;
  StepPart part = StepPart::Other;
  std::vector<int> culprits = {};
  double before_seconds = 0, after_seconds = 0;
  std::string message = {};

  static Type describe();
};

struct ProfilePoint {
  Timestamp time;
  std::int64_t step = 0;
  double step_seconds = 0;
  Shares shares = {};
  SystemUse system = {};

  static Type describe();
};

struct JobProfile {
  int attempt = 0;
  bool on_gpu = false;
  std::vector<RankProfile> ranks = {};
  std::optional<Bottleneck> bottleneck = {};
  std::optional<Slowdown> slowdown = {};
  std::vector<ProfilePoint> history = {};

  // Keeps the culprits, and others evenly spread.
  void keep_ranks(std::size_t most);
  static Type describe();
};

}  // namespace muster
