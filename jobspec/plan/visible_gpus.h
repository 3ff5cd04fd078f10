// The variables that choose a process's GPUs.
#pragma once

#include "common/os/environment.h"

namespace muster {

enum class GpuMaker { Nvidia, Amd };

// All that any maker's runtime reads.
const Strings& gpu_variables();

// Has a process see those GPUs, and no others, as its devices 0, 1 and so on.
void show_only(GpuMaker maker, const Strings& gpus, Environment& environment);

}  // namespace muster
