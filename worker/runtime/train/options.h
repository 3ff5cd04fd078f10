#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

namespace muster::runtime {

enum class OptimizerKind { AdamW, Sgd };

struct Options {
  std::filesystem::path data;
  int epochs = 2;
  int batch_size = 64;  // Per rank.
  OptimizerKind optimizer = OptimizerKind::AdamW;
  double learning_rate = 0.001;
  std::uint64_t seed = 0;
  bool help = false;
};

// `arguments` leaves out the program's name. Throws UsageError.
Options parse_options(std::span<const std::string_view> arguments);

std::string_view help_text();

}  // namespace muster::runtime
