// Whether GPUs report a state in which they cannot be used. A false alarm costs more than a miss,
// so a tool that is missing or old, or does not know a value, finds nothing.
#pragma once

#include "jobspec/plan/visible_gpus.h"

namespace muster {

struct GpuHealth {
  bool has_answered = false;
  Strings faults = {};            // "GPU 3 has fallen off the bus"
  std::string driver_error = {};  // which may come of the job's own image or modules
};

// `ids` are those of a GpuPool. It may take minutes, and it waits for children.
GpuHealth check_gpu_health(GpuMaker maker, const Environment& environment, const Strings& ids);

}  // namespace muster
