// The faults that a script can inject. README.md lists them.
#pragma once

#include <cuda_runtime_api.h>
#include <nccl.h>

namespace emulated_gpu {

// The sticky error that has stopped this process's GPU, if any.
cudaError_t device_error();

struct NcclFault {
  ncclResult_t result;
  bool asynchronous;  // The call is accepted and never ends; its communicator reports the error.
  const char* last_error;
};

// The fault that was injected and has not struck yet, or null.
const NcclFault* take_nccl_fault();

// Injects EMULATED_GPU_FAULT's fault, if this is the call that it names.
void count_nccl_call();

}  // namespace emulated_gpu
