#pragma once

#include "worker/devices/gpu_health.h"

namespace muster {

// Asks NVML, or else nvidia-smi. Throws if neither can be run.
GpuHealth check_nvidia_gpus(const Environment& environment, const Strings& ids);

}  // namespace muster
