#include "nccl/plugin.h"

#include <ATen/cuda/CUDAContextLight.h>
#include <c10/cuda/CUDAFunctions.h>

#include <cstring>
#include <vector>

// PyTorch 2.16 has only the second. Where there are both, the first is the longer tried.
#if __has_include(<torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>)
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
using NcclBackend = c10d::ProcessGroupNCCL;
constexpr bool kConnectsWhenBound = false;  // It connects in its first call.
#else
#include <torch/csrc/distributed/c10d/nccl2/ProcessGroupNCCL.hpp>
using NcclBackend = c10d::nccl2::ProcessGroupNCCL;
constexpr bool kConnectsWhenBound = true;
#endif

namespace muster::runtime {
namespace {

c10d::ReduceOp::RedOpType operation_for(Reduction reduction) {
  switch (reduction) {
    case Reduction::Mean: return c10d::ReduceOp::AVG;
    case Reduction::Min: return c10d::ReduceOp::MIN;
    case Reduction::Max: return c10d::ReduceOp::MAX;
    case Reduction::Product: return c10d::ReduceOp::PRODUCT;
    default: return c10d::ReduceOp::SUM;
  }
}

class Nccl : public GpuCollectives {
 public:
  Nccl(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
       std::chrono::milliseconds timeout) {
    auto options = NcclBackend::Options::create();
    options->timeout = timeout;
    group_ = c10::make_intrusive<NcclBackend>(store, rank, size, options);
    if (kConnectsWhenBound)
      group_->setBoundDeviceId(c10::Device(c10::kCUDA, c10::cuda::current_device()));
  }

  ~Nccl() override {
    try {
      if (!is_aborted_) group_->shutdown();
    } catch (const std::exception& error) {
      TORCH_WARN("NCCL did not shut down: ", error.what());
    }
  }

  std::function<void()> start(const Call& call, const at::Tensor& flat) override {
    return [work = launch(call, flat)] { work->wait(); };
  }

  void abort() override {
    if (!std::exchange(is_aborted_, true)) group_->abort();
  }

 private:
  c10::intrusive_ptr<c10d::Work> launch(const Call& call, const at::Tensor& flat) {
    if (call.operation == Operation::AllReduce) {
      c10d::AllreduceOptions options;
      options.reduceOp = operation_for(call.reduction);
      std::vector<at::Tensor> tensors{flat};
      return group_->allreduce(tensors, options);
    }
    // NCCL lacks some of PyTorch's types, and these two only move bytes.
    std::vector<at::Tensor> bytes{flat.view(at::kByte)};
    if (call.operation == Operation::Broadcast) {
      c10d::BroadcastOptions options;
      options.rootRank = call.root;
      return group_->broadcast(bytes, options);
    }
    const auto each = static_cast<std::int64_t>(call.bytes);
    std::vector<at::Tensor> own{bytes[0].narrow(0, group_->getRank() * each, each)};
    std::vector<std::vector<at::Tensor>> all{bytes[0].split(each)};
    return group_->allgather(all, own);
  }

  c10::intrusive_ptr<c10d::Backend> group_;
  bool is_aborted_ = false;
};

GpuId identify(c10::Device device) {
  GpuId id;
  std::memcpy(id.data(), at::cuda::getDeviceProperties(device.index())->uuid.bytes, id.size());
  return id;
}

std::unique_ptr<GpuCollectives> join(const c10::intrusive_ptr<c10d::Store>& store, int rank,
                                     int size, std::chrono::milliseconds timeout) {
  return std::make_unique<Nccl>(store, rank, size, timeout);
}

}  // namespace

extern "C" const NcclPlugin muster_nccl_plugin_1{identify, join};

}  // namespace muster::runtime
