// The little that PyTorch asks of the driver and of cuBLAS, besides success.
#include "results.h"

namespace emulated_gpu {

extern "C" {

int cuDevicePrimaryCtxGetState(int, unsigned* flags, int* active) {
  give(flags, 0);
  return give(active, 1);
}

int cuCtxGetCurrent(void** out) {
  static char context;
  return give(out, &context);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char*, void** function, unsigned,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult* found) {
  int (*succeed)() = [] { return 0; };
  give(function, reinterpret_cast<void*>(succeed));
  return give(found, cudaDriverEntryPointSuccess);
}

int cublasCreate_v2(void** handle) { return give(handle, new char); }
int cublasLtCreate(void** handle) { return give(handle, new char); }

int cublasLtMatmulAlgoGetHeuristic(void*, void*, void*, void*, void*, void*, void*, int, void*,
                                   int* found) {
  return give(found, 1);
}
}

}  // namespace emulated_gpu
