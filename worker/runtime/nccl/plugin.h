// Between the library and libmuster-nccl.so, which alone needs CUDA's headers.
#pragma once

#include <c10/core/Device.h>
#include <c10/util/intrusive_ptr.h>

#include <array>
#include <chrono>
#include <functional>
#include <memory>

#include "collectives/call.h"

namespace at {
class Tensor;
}
namespace c10d {
class Store;
}

namespace muster::runtime {

class GpuCollectives {
 public:
  virtual ~GpuCollectives() = default;

  // In place on a contiguous tensor, after what is queued on the current stream. For all_gather it
  // has room for all ranks. The result makes the then current stream wait for the call.
  virtual std::function<void()> start(const Call& call, const at::Tensor& flat) = 0;

  // Ends calls that can never finish.
  virtual void abort() = 0;
};

using GpuId = std::array<char, 16>;

struct NcclPlugin {
  GpuId (*identify)(c10::Device device);
  std::unique_ptr<GpuCollectives> (*join)(const c10::intrusive_ptr<c10d::Store>& store, int rank,
                                          int size, std::chrono::milliseconds timeout);
};

// The number changes with anything above.
inline constexpr const char* kNcclPluginSymbol = "muster_nccl_plugin_1";

}  // namespace muster::runtime
