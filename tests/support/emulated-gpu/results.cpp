#include "results.h"

#include <utility>

#include "faults.h"

namespace emulated_gpu {
namespace {

thread_local cudaError_t last_error = cudaSuccess;

}  // namespace

cudaError_t result(cudaError_t error) {
  if (device_error() != cudaSuccess) error = device_error();
  if (error != cudaSuccess && error != cudaErrorNotReady) last_error = error;
  return error;
}

extern "C" {

cudaError_t cudaPeekAtLastError() { return result(last_error); }

cudaError_t cudaGetLastError() {
  result();
  return std::exchange(last_error, cudaSuccess);
}
}

}  // namespace emulated_gpu
