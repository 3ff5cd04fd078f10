// How a call of the CUDA runtime answers.
#pragma once

#include <cuda_runtime_api.h>

namespace emulated_gpu {

// Returns `error`, or the GPU's sticky one if it has failed, and keeps it for cudaGetLastError.
cudaError_t result(cudaError_t error = cudaSuccess);

template <class Out, class Value>
cudaError_t give(Out* out, Value value) {
  if (out) *out = value;
  return cudaSuccess;
}

}  // namespace emulated_gpu
