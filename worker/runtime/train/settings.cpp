#include "train/settings.h"

#include <charconv>
#include <sstream>

#include "storage/crc32.h"

namespace muster::runtime {
namespace {

std::string text_of(double number) {
  char digits[32];
  return {digits, std::to_chars(std::begin(digits), std::end(digits), number).ptr};
}

std::string describe_model(const Options& options) {
  if (options.has_builtin_model()) return options.model;
  return "a file with checksum " + std::to_string(crc32_of(map_file(options.model).view));
}

std::string describe_optimizer(const Options& options) {
  if (options.optimizer == OptimizerKind::AdamW) return "adamw";
  return options.momentum > 0 ? "sgd with momentum" : "sgd";
}

Settings parse_lines(const std::string& text) {
  Settings settings;
  std::istringstream lines(text);
  for (std::string name; std::getline(lines, name, '=');) std::getline(lines, settings[name]);
  return settings;
}

}  // namespace

Settings resumable_settings(const Options& options, const Dataset& dataset, int world_size) {
  return {{"model", describe_model(options)},
          {"data", describe_dataset(dataset)},
          {"loss", options.loss == LossKind::Mse ? "mse" : "cross-entropy"},
          {"optimizer", describe_optimizer(options)},
          {"seed", std::to_string(options.seed)},
          {"joined batch (ranks x batch size x accumulation)",
           std::to_string(options.joined_batch(world_size))}};
}

std::string shared_settings(const Options& options, Settings resumable) {
  Settings& settings = resumable;
  settings["--batch-size"] = std::to_string(options.batch_size);
  settings["--precision"] = options.precision == Precision::Bf16 ? "bf16" : "fp32";
  settings["--epochs"] = std::to_string(options.epochs);
  settings["--lr"] = text_of(options.learning_rate);
  settings["--momentum"] = text_of(options.momentum);
  settings["--schedule"] = options.schedule == ScheduleKind::Cosine ? "cosine" : "constant";
  settings["--warmup-steps"] = std::to_string(options.warmup_steps);
  settings["--checkpoint-every"] = std::to_string(options.checkpoint_every);
  if (options.max_steps) settings["--max-steps"] = std::to_string(*options.max_steps);
  if (options.weight_decay) settings["--weight-decay"] = text_of(*options.weight_decay);
  if (options.clip_norm) settings["--clip-norm"] = text_of(*options.clip_norm);
  std::ostringstream lines;
  for (const auto& [name, value] : settings) lines << name << '=' << value << '\n';
  return lines.str();
}

void check_same_as_rank_0(const Options& options, const std::string& own,
                          const std::string& first) {
  const auto difference = first_difference(parse_lines(first), parse_lines(own));
  if (!difference) return;
  const auto& [name, there, here] = *difference;
  const std::string contrast = here + ", but rank 0 has " + there;
  constexpr const char* kCopyThem = "put the same files on every node";
  if (name == "data") throw FileError(options.data, contrast, kCopyThem);
  if (name == "model" && !options.has_builtin_model()) {
    throw FileError(options.model, contrast, kCopyThem);
  }
  throw std::runtime_error("this rank's " + name + " is " + contrast +
                           "; give all ranks the same options");
}

}  // namespace muster::runtime
