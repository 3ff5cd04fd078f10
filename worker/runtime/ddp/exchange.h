#pragma once

#include <ATen/core/Tensor.h>

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "collectives/call_queue.h"
#include "ddp/rendezvous.h"
#include "muster/job.h"
#include "nccl/plugin.h"
#include "reporting/probe_reporter.h"

namespace muster::runtime {

// Collectives on tensors, wherever those are. All calls are compared through the CPU, even those
// whose data NCCL moves, so a mismatch or a dead peer is the same error on a GPU.
class Exchange {
 public:
  Exchange(Rendezvous joined, ProbeReporter& reporter);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  // A collective. Turns to NCCL if all ranks may, and NCCL sees no two on one GPU.
  void choose_gpu_transport(const Placement& placement, at::Device device,
                            std::chrono::milliseconds timeout, Line line);

  [[nodiscard]] const Communicator& communicator() const { return communicator_; }
  [[nodiscard]] bool uses_nccl() const { return nccl_ != nullptr; }

  // `call` needs only its operation, reduction and root. The tensors are of one type and device.
  // Throws std::invalid_argument for any that cannot be sent, before the call counts.
  Work start(Call call, const std::vector<at::Tensor>& tensors, CallQueue::Start when, Line line);

 private:
  void run(const Call& call, const Buffer& buffer, bool in_background);
  void wait(std::uint64_t number, Line line);

  ProbeReporter& reporter_;
  c10::intrusive_ptr<c10d::Store> store_;
  std::unique_ptr<GpuCollectives> nccl_;
  Communicator communicator_;  // It hangs up before NCCL shuts down, which may wait for the others.
  std::uint64_t calls_ = 0, awaited_ = 0;
  std::atomic<bool> has_failed_ = false;
  CallQueue queue_;  // Last, since its thread uses the rest.
};

}  // namespace muster::runtime
