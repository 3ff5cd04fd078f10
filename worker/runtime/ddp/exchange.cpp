#include "ddp/exchange.h"

#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cstring>
#include <iostream>
#include <set>
#include <utility>

#include "ddp/flat_buffer.h"
#include "ddp/gpu.h"
#include "reporting/endings.h"

namespace muster::runtime {

Exchange::Exchange(Rendezvous joined, ProbeReporter& reporter)
    : reporter_(reporter),
      store_(std::move(joined.store)),
      communicator_(std::move(joined.communicator)) {}

Exchange::~Exchange() {
  communicator_.abandon();
  // An orderly shutdown would wait for calls that the others may never make.
  if (nccl_ && (awaited_ < calls_ || std::uncaught_exceptions() > 0)) nccl_->abort();
}

void Exchange::choose_gpu_transport(const Placement& placement, at::Device device,
                                    std::chrono::milliseconds timeout, Line line) {
  const NcclPlugin* plugin = nullptr;
  if (device.is_cuda() && placement.may_use_nccl) {
    std::string why_not;
    plugin = load_nccl_plugin(why_not);
    if (plugin == nullptr && placement.local_rank == 0 && placement.world_size > 1) {
      std::cerr << "muster: GPUs exchange through the CPU, which is slower than NCCL (" + why_not +
                       "); build muster where a CUDA toolkit is installed\n";
    }
  }
  constexpr GpuId kNoGpu{};
  struct Equipment {
    GpuId gpu;  // None, unless the rank can use NCCL.
    std::size_t nccl_host;
    bool is_on_gpu;
  };
  std::vector<Equipment> all(placement.world_size);
  all[placement.rank] = {plugin != nullptr ? plugin->identify(device) : kNoGpu,
                         std::hash<std::string>()(placement.nccl_host), device.is_cuda()};
  communicator_.run({.bytes = sizeof(Equipment), .operation = Operation::AllGather},
                    Buffer(std::as_writable_bytes(std::span(all))));
  std::set<std::pair<GpuId, std::size_t>> gpus;
  std::vector<int> on_cpu;
  for (int rank = 0; rank < placement.world_size; ++rank) {
    if (all[rank].gpu != kNoGpu) gpus.emplace(all[rank].gpu, all[rank].nccl_host);
    if (!all[rank].is_on_gpu) on_cpu.push_back(rank);
  }
  if (!on_cpu.empty() && on_cpu.size() < all.size()) {
    throw std::runtime_error(
        "No CUDA GPUs are available to " + name_ranks(on_cpu) +
        ", though the others have one; start no more ranks on a node than it has GPUs");
  }
  if (plugin == nullptr || gpus.size() < all.size()) return;

  // PyTorch's watchdog aborts the process, so the time-out that names the late rank comes first.
  constexpr std::chrono::seconds kWatchdogDelay{30};
  nccl_ = plugin->join(store_, placement.rank, placement.world_size, timeout + kWatchdogDelay);
  // NCCL connects in its first call, which blocks. Here all ranks are known to be making it.
  start({.operation = Operation::AllReduce}, {at::zeros({1}, at::device(device))},
        CallQueue::Start::WhenAwaited, line)
      .wait(line);
}

Work Exchange::start(Call call, const std::vector<at::Tensor>& tensors, CallQueue::Start when,
                     Line line) {
  describe_tensors(tensors, communicator().size(), call);
  const bool nccl_can_do_it = call.operation != Operation::AllReduce ||
                              (call.element != Element::Int16 && call.element != Element::Bool);
  call.on_gpu = nccl_ && call.bytes > 0 && tensors[0].is_cuda() && nccl_can_do_it;
  // One rank has nothing to send, but runs NCCL all the same, so that one GPU can check it.
  const bool is_sent = call.on_gpu || communicator().size() > 1;
  const auto flat = std::make_shared<FlatBuffer>(
      is_sent ? tensors : std::vector<at::Tensor>(),
      call.on_gpu ? FlatBuffer::Form::OneGpuTensor : FlatBuffer::Form::HostMemory);

  call.number = ++calls_;
  reporter_.enter(call, line);
  queue_.add([this, call, flat](bool in_background) { run(call, flat->buffer(), in_background); },
             when);
  // NCCL may block while it connects, so it is started ahead of the comparison only to gain
  // overlap. After an error it has been aborted, and wait() throws that error again.
  if (call.on_gpu && when == CallQueue::Start::WhenAwaited) wait(call.number, line);
  const auto wait_for_gpu =
      call.on_gpu && !has_failed_ ? nccl_->start(call, flat->flat()) : nullptr;
  return Work([this, number = call.number, flat, wait_for_gpu](Line where) {
    wait(number, where);
    if (wait_for_gpu) wait_for_gpu();
    flat->deliver();
  });
}

void Exchange::run(const Call& call, const Buffer& buffer, bool in_background) {
  try {
    communicator_.run(call, buffer, in_background);
  } catch (const CollectiveError&) {
    has_failed_ = true;
    if (!communicator_.is_abandoned()) reporter_.raise(describe(std::current_exception()));
    throw;
  }
  reporter_.finish(call.number);
}

void Exchange::wait(std::uint64_t number, Line line) {
  reporter_.begin_wait(number, line);
  try {
    queue_.wait(number);
  } catch (const CollectiveError&) {
    if (nccl_) nccl_->abort();
    throw;
  }
  reporter_.end_wait();
  awaited_ = std::max(awaited_, number);
}

}  // namespace muster::runtime
