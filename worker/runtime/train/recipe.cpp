#include "train/recipe.h"

#include <charconv>
#include <cstdlib>

#include "storage/crc32.h"

namespace muster::runtime {
namespace {

constexpr std::size_t kMostDataRead = std::size_t{1} << 30;
constexpr const char* kPermission = "MUSTER_RESUME_CHANGED";

std::string shown(const std::string& name, double value) {
  if (name == "schedule") return value != 0 ? "cosine" : "constant";
  if (name == "precision") return value == 16 ? "bf16" : "fp32";
  if (name == "clipNorm" && value == 0) return "none";
  char digits[32];
  return {digits, std::to_chars(std::begin(digits), std::end(digits), value).ptr};
}

std::string contrast(const std::string& name, const std::string& theirs, const std::string& ours) {
  return ": its " + name + " is " + theirs + ", but this run's is " + ours;
}

}  // namespace

Recipe recipe_of(const Options& options, const Dataset& dataset) {
  std::uint32_t checksum = 0;
  for (const Column* column : {&dataset.train.inputs, &dataset.train.targets}) {
    for (const auto rows : column->some_rows(kMostDataRead)) checksum = crc32_of(rows, checksum);
  }
  return {{"lr", options.learning_rate},
          {"momentum", options.momentum},
          {"weightDecay", options.decay()},
          {"schedule", options.schedule == ScheduleKind::Cosine ? 1 : 0},
          {"warmupSteps", options.warmup_steps},
          {"clipNorm", options.clip_norm.value_or(0)},
          {"precision", options.precision == Precision::Bf16 ? 16 : 32},
          {"dataChecksum", checksum}};
}

std::string why_not_ours(const std::filesystem::path& path, const Manifest& manifest,
                         const Run& run) {
  if (const auto difference = first_difference(manifest.settings, run.settings)) {
    return path.string() + contrast(difference->name, difference->theirs, difference->ours) +
           "; change that back, or use another checkpoint folder";
  }
  const char* permission = std::getenv(kPermission);
  if (permission != nullptr && std::string_view(permission) == "1") return {};
  const std::string fix = std::string("; use another checkpoint folder, or set ") + kPermission +
                          "=1 to go on from this one";
  const auto& saved = manifest.position.values;
  for (const auto& [name, value] : run.recipe) {
    if (saved.contains(name) && saved.at(name) != value)
      return path.string() + contrast(name, shown(name, saved.at(name)), shown(name, value)) + fix;
  }
  if (manifest.position.step <= run.last_step) return {};
  return path.string() + ": it is past this run's last step, " + std::to_string(run.last_step) +
         fix;
}

}  // namespace muster::runtime
