#pragma once

#include <functional>

namespace emulated_gpu {

// Polls, with pauses of up to 2 ms.
void wait_until(const std::function<bool()>& holds);

// As the host waits for its GPU: also ends when the GPU fails, and spins if EMULATED_GPU_SPIN is 1.
void wait_for_device(const std::function<bool()>& holds);

}  // namespace emulated_gpu
