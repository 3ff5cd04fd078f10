#include "waiting.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "faults.h"

namespace emulated_gpu {

void wait_until(const std::function<bool()>& holds) {
  for (int pause = 20; !holds(); pause = std::min(pause * 2, 2000)) usleep(pause);
}

void wait_for_device(const std::function<bool()>& holds) {
  static const char* const spin = std::getenv("EMULATED_GPU_SPIN");
  const auto over = [&] { return holds() || device_error() != cudaSuccess; };
  if (!spin || std::string_view(spin) != "1") return wait_until(over);
  while (!over()) {
  }
}

}  // namespace emulated_gpu
