#include "jobspec/plan/visible_gpus.h"

namespace muster {

const Strings& gpu_variables() {
  static const Strings names{"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                             "GPU_DEVICE_ORDINAL"};
  return names;
}

void show_only(GpuMaker maker, const Strings& gpus, Environment& environment) {
  Strings numbers = gpus;
  if (maker == GpuMaker::Amd) {
    erase_matching(environment, gpu_variables());
    environment["ROCR_VISIBLE_DEVICES"] = join(gpus, ",");
    // HIP reads CUDA's variable, and counts among the GPUs that ROCr has left. Older PyTorch counts
    // its GPUs by this alone.
    for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = std::to_string(i);
  }
  environment["CUDA_VISIBLE_DEVICES"] = join(numbers, ",");
}

}  // namespace muster
