#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace muster::runtime {

enum class LossKind : std::uint8_t { CrossEntropy, Mse };
enum class OptimizerKind : std::uint8_t { AdamW, Sgd };
enum class ScheduleKind : std::uint8_t { Constant, Cosine };
enum class Precision : std::uint8_t { Fp32, Bf16 };

struct Options {
  std::string model = "mlp";
  std::filesystem::path data;
  LossKind loss = LossKind::CrossEntropy;
  int epochs = 2;
  std::optional<int> max_steps;
  int batch_size = 64;  // Per rank and forward pass.
  int accumulate = 1;
  std::optional<int> full_world_size;
  Precision precision = Precision::Fp32;
  OptimizerKind optimizer = OptimizerKind::AdamW;
  double learning_rate = 0.001;
  double momentum = 0;
  std::optional<double> weight_decay;
  ScheduleKind schedule = ScheduleKind::Constant;
  int warmup_steps = 0;
  std::optional<double> clip_norm;
  std::optional<std::filesystem::path> checkpoint_dir;
  int checkpoint_every = 1000;
  int checkpoint_keep = 3;
  std::uint64_t seed = 0;
  std::string help;  // The text, if it was asked for.

  [[nodiscard]] bool has_builtin_model() const { return model == "mlp" || model == "cnn"; }
  [[nodiscard]] double decay() const {
    return weight_decay.value_or(optimizer == OptimizerKind::AdamW ? 0.01 : 0);
  }
  // A job that has lost nodes keeps the batch of its full size, in more passes on each rank.
  [[nodiscard]] std::size_t joined_batch(int world_size) const {
    return static_cast<std::size_t>(full_world_size.value_or(world_size)) *
           static_cast<std::size_t>(batch_size * accumulate);
  }
};

// `arguments` leaves out the program's name. Throws UsageError.
Options parse_options(std::span<const std::string_view> arguments);

}  // namespace muster::runtime
