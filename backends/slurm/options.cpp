#include "backends/slurm/options.h"

#include <algorithm>

namespace muster {

bool is_option(const SbatchOption& option, std::string_view name) {
  return option.name.size() > 2 && name.starts_with(option.name);
}

std::optional<std::string> option_value(const SlurmSpec& slurm, std::string_view name) {
  std::optional<std::string> value;
  for (const std::string& text : slurm.options) {
    const SbatchOption option = SbatchOption::parse(text);
    if (is_option(option, name)) value = option.value.value_or("");
  }
  return value;
}

std::vector<GresGpus> gpus_in_gres(const SlurmSpec& slurm) {
  std::vector<GresGpus> found;
  for (const std::string& entry : split(option_value(slurm, "--gres").value_or(""), ',')) {
    const bool has_prefix = entry.starts_with("gres:") || entry.starts_with("gres/");
    Strings parts = split(has_prefix ? entry.substr(5) : entry, ':');
    if (parts.empty() || parts[0] != "gpu") continue;
    GresGpus& gpus = found.emplace_back(GresGpus{entry});
    if (const auto count = parse_integer(parts.back())) {
      gpus.count = static_cast<int>(std::clamp<std::int64_t>(*count, 0, 1 << 16));
      parts.pop_back();
    }
    if (parts.size() > 1) gpus.type = parts[1];
  }
  return found;
}

std::string completed_gres(const SlurmSpec& slurm, int gpus) {
  Strings entries = split(option_value(slurm, "--gres").value_or(""), ',');
  if (const auto given = gpus_in_gres(slurm); given.size() == 1 && gpus > 0) {
    const std::string& type = given[0].type.empty() ? slurm.gpu_type : given[0].type;
    std::ranges::replace(entries, given[0].entry,
                         formatted("gpu:{}{}{}", type, type.empty() ? "" : ":",
                                   std::max(gpus, given[0].count.value_or(0))));
  }
  return join(entries, ",");
}

std::string clusters_of(const SlurmSpec& slurm, const Environment& environment) {
  if (const auto given = option_value(slurm, "--clusters")) return *given;
  return lookup(environment, "SLURM_CLUSTERS")
      .value_or(lookup(environment, "SBATCH_CLUSTERS").value_or(""));
}

Strings on_clusters(Strings command, const std::string& clusters) {
  if (!clusters.empty()) command.insert(command.begin() + 1, "--clusters=" + clusters);
  return command;
}

}  // namespace muster
