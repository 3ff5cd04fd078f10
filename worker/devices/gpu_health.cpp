#include "worker/devices/gpu_health.h"

#include "worker/devices/amd_smi.h"
#include "worker/devices/nvidia_health.h"

namespace muster {

GpuHealth check_gpu_health(GpuMaker maker, const Environment& environment, const Strings& ids) {
  try {
    return maker == GpuMaker::Amd ? check_amd_gpus(environment, ids)
                                  : check_nvidia_gpus(environment, ids);
  } catch (const std::exception&) {
    return {};
  }
}

}  // namespace muster
