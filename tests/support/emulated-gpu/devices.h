#pragma once

#include <cstddef>

namespace emulated_gpu {

constexpr std::size_t kDeviceMemory = std::size_t{80} << 30;

// This thread's device: its place in CUDA_VISIBLE_DEVICES, and its number on the machine.
int current_device();
int physical_device();

}  // namespace emulated_gpu
