// The items of `slurm.options` that change what muster itself asks for. No I/O.
#pragma once

#include "backends/slurm/spec.h"
#include "common/os/environment.h"

namespace muster {

// Whether it is `name`, or a start of that, which sbatch takes too.
bool is_option(const SbatchOption& option, std::string_view name);
// The last one given is the one that counts.
std::optional<std::string> option_value(const SlurmSpec& slurm, std::string_view name);

// An entry of --gres, such as "gpu", "gpu:2" or "gpu:a100:2".
struct GresGpus {
  std::string entry;
  std::string type = {};
  std::optional<int> count = {};
};
std::vector<GresGpus> gpus_in_gres(const SlurmSpec& slurm);
// The value of --gres. If it has one entry for GPUs, that gets `gpuType` and `gpus` at least.
std::string completed_gres(const SlurmSpec& slurm, int gpus);

// As for --clusters. Empty: the one that Slurm's commands reach by themselves.
std::string clusters_of(const SlurmSpec& slurm, const Environment& environment);
// `command`, for those clusters.
Strings on_clusters(Strings command, const std::string& clusters);

}  // namespace muster
