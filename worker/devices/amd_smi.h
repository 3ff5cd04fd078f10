// What amd-smi says of a machine's GPUs.
#pragma once

#include "worker/devices/gpu_health.h"
#include "worker/devices/gpus.h"

namespace muster {

// In PATH, or where ROCm installs it. Empty if there is none.
std::string find_amd_smi(const Environment& environment, const fs::path& root = "/");

// Numbered as ROCR_VISIBLE_DEVICES numbers them, which is not as amd-smi does. Throws if it fails.
std::vector<Gpu> list_amd_gpus(const Environment& environment, const fs::path& root = "/");

std::map<std::string, Strings> amd_gpu_users(const Environment& environment);

GpuHealth check_amd_gpus(const Environment& environment, const Strings& ids);

}  // namespace muster
