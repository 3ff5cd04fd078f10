#include "worker/protocol/step_times.h"

#include <algorithm>
#include <cmath>

namespace muster {

Duration from_seconds(double seconds) {
  return Duration(seconds > 0 ? std::llround(std::min(seconds, 1e9) * 1000) : 0);
}

double mean_step(const StepTimes& times) {
  double total = 0;
  for (const PartTime& part : times.parts) total += part.seconds;
  return times.steps > 0 ? std::round(1e6 * total / static_cast<double>(times.steps)) / 1e6 : 0;
}

MUSTER_RECORD(PartTime, seconds, place);
MUSTER_RECORD(StepChange, step, before, after, part);
MUSTER_RECORD(StepTimes, steps, parts, on_gpu, trained_for, evaluating, compiling, checkpointing,
              loader_workers, slowdown, trace, sampled_for, cpu_seconds, cpu_wait_seconds, cpus,
              memory, gpu_memory, gpu_use);
MUSTER_RECORD(Resume, has_loaded, is_own_folder, has_optimizer_state, optimizer_step, stored_step,
              saved_step);

}  // namespace muster
