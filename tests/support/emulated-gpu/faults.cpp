#include "faults.h"

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

namespace emulated_gpu {
namespace {

constexpr auto kDeviceFaults = std::to_array<std::pair<std::string_view, cudaError_t>>({
    {"ecc", cudaErrorECCUncorrectable},
    {"nvlink", cudaErrorNvlinkUncorrectable},
    {"contained", cudaErrorContained},
    {"launch-failure", cudaErrorLaunchFailure},
    {"illegal-address", cudaErrorIllegalAddress},
    {"assert", cudaErrorAssert},
});

// The texts are NCCL's.
constexpr auto kNcclFaults = std::to_array<std::pair<std::string_view, NcclFault>>({
    {"infiniband",
     {ncclRemoteError, true,
      "NET/IB: Got completion from peer 192.0.2.2<40123> with status=IBV_WC_FATAL_ERR(19) "
      "opcode=IBV_WC_SEND(0) vendor_err=135  hca mlx5_1"}},
    {"infiniband-retry",
     {ncclRemoteError, true,
      "NET/IB: Got completion from peer 192.0.2.2<40123> with status=IBV_WC_RETRY_EXC_ERR(12) "
      "opcode=IBV_WC_SEND(0) vendor_err=129  hca mlx5_1"}},
    {"infiniband-device",
     {ncclSystemError, false, "NET/IB : mlx5_1:1 async fatal event: local catastrophic error"}},
    {"remote",
     {ncclRemoteError, true, "socketProgress: Connection closed by remote peer 192.0.2.2<40123>"}},
    {"nccl-memory", {ncclUnhandledCudaError, false, "Cuda failure 2 'out of memory'"}},
});

std::atomic<cudaError_t> sticky_error = cudaSuccess;
std::atomic<const NcclFault*> next_nccl_fault = nullptr;

void inject(std::string_view wanted) {
  for (const auto& [name, error] : kDeviceFaults) {
    if (name == wanted) return sticky_error.store(error);
  }
  for (const auto& [name, fault] : kNcclFaults) {
    if (name == wanted) return next_nccl_fault.store(&fault);
  }
  std::fprintf(stderr, "The emulated GPU has no fault named `%s`.\n", std::string(wanted).c_str());
  std::_Exit(2);
}

}  // namespace

cudaError_t device_error() { return sticky_error; }

const NcclFault* take_nccl_fault() { return next_nccl_fault.exchange(nullptr); }

void count_nccl_call() {
  static std::atomic<long> calls = 0;
  const std::string call = std::to_string(++calls);
  const char* setting = std::getenv("EMULATED_GPU_FAULT");
  const char* rank = std::getenv("RANK");
  if (!setting) return;
  std::istringstream fields(setting);
  std::string name, place;
  std::getline(fields, name, ':') >> place;
  if (place == std::string(rank ? rank : "0") + ":" + call) inject(name);
}

}  // namespace emulated_gpu

extern "C" void emulated_gpu_inject(const char* name) { emulated_gpu::inject(name); }
