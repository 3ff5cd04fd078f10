// Kernels take their place in a stream and compute nothing. That of torch.cuda._sleep() takes its
// time, so it stands for a slow or hung kernel.
#include <chrono>
#include <cstdint>
#include <cstring>
#include <thread>

#include "capture.h"
#include "results.h"

namespace emulated_gpu {
namespace {

struct Configuration {
  dim3 grid, block;
  size_t shared_memory;
  void* stream;
};

thread_local Configuration pushed;
const void* sleep_kernel = nullptr;

}  // namespace

extern "C" {

cudaError_t cudaLaunchKernel(const void* kernel, dim3, dim3, void** arguments, size_t,
                             cudaStream_t stream) {
  if (kernel != sleep_kernel) return result(launch_quick(stream, [] {}));
  const std::chrono::nanoseconds time(*static_cast<std::int64_t*>(arguments[0]));
  return result(launch(stream, [time] { return [time] { std::this_thread::sleep_for(time); }; }));
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel,
                                void** arguments) {
  return cudaLaunchKernel(kernel, {}, {}, arguments, 0, config->stream);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return result(launch(stream, [=] { return [=] { function(data); }; }));
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* out, const void*) {
  *out = {.maxThreadsPerBlock = 1024, .numRegs = 32, .ptxVersion = 90, .binaryVersion = 90};
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int,
                                                                   size_t, unsigned) {
  return give(blocks, 2);
}

// What nvcc turns a kernel's definition and its <<<>>> into.

void __cudaRegisterFunction(void**, const char* function, char*, const char* name) {
  if (std::strstr(name, "spin_kernel")) sleep_kernel = function;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
  return give(kernel, function);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_memory, void* stream) {
  pushed = {grid, block, shared_memory, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_memory,
                                       void** stream) {
  *grid = pushed.grid;
  *block = pushed.block;
  *shared_memory = pushed.shared_memory;
  return give(stream, pushed.stream);
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_memory, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_memory, stream);
}
}

}  // namespace emulated_gpu
