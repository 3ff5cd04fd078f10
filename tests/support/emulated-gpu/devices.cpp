// Which devices there are, and what they say of themselves.
#include "devices.h"

#include <cstdint>
#include <cstdlib>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "results.h"

namespace emulated_gpu {
namespace {

thread_local int current = 0;

std::vector<int> visible() {
  const char* text = std::getenv("CUDA_VISIBLE_DEVICES");
  std::istringstream list(text ? text : "0,1,2,3");
  std::vector<int> devices;
  for (std::string item; std::getline(list, item, ',');)
    devices.push_back(static_cast<int>(std::strtol(item.c_str(), nullptr, 10)));
  return devices;
}

}  // namespace

int current_device() { return current; }

int physical_device() { return visible().at(current); }

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  *count = static_cast<int>(visible().size());
  return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDevice(int* device) { return give(device, current); }

cudaError_t cudaSetDevice(int device) {
  if (static_cast<size_t>(device) >= visible().size()) return result(cudaErrorInvalidDevice);
  return give(&current, device);
}

cudaError_t cudaDriverGetVersion(int* version) { return give(version, CUDART_VERSION); }
cudaError_t cudaRuntimeGetVersion(int* version) { return give(version, CUDART_VERSION); }
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int) { return give(value, 1024); }
cudaError_t cudaDeviceCanAccessPeer(int* can, int, int) { return give(can, 0); }

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* most) {
  give(least, 0);
  return give(most, -5);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* out, int device) {
  cudaDeviceProp& gpu = *out = {};
  std::string_view("Emulated GPU").copy(gpu.name, sizeof gpu.name);
  gpu.pciBusID = visible().at(device) + 1;
  gpu.uuid.bytes[15] = static_cast<char>(gpu.pciBusID);
  gpu.major = 9;
  gpu.warpSize = 32;
  gpu.multiProcessorCount = 132;
  gpu.totalGlobalMem = kDeviceMemory;
  gpu.maxThreadsPerBlock = gpu.maxThreadsDim[0] = gpu.maxThreadsDim[1] = 1024;
  gpu.maxThreadsDim[2] = 64;
  gpu.maxGridSize[0] = INT32_MAX;
  gpu.maxGridSize[1] = gpu.maxGridSize[2] = 65535;
  gpu.maxThreadsPerMultiProcessor = 2048;
  gpu.maxBlocksPerMultiProcessor = 32;
  gpu.regsPerBlock = gpu.regsPerMultiprocessor = 65536;
  gpu.sharedMemPerBlock = 49152;
  gpu.sharedMemPerBlockOptin = gpu.sharedMemPerMultiprocessor = 232448;
  return cudaSuccess;
}
}

}  // namespace emulated_gpu
