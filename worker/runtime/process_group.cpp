#include "process_group.h"

#include <chrono>
#include <span>
#include <string>
#include <torch/csrc/distributed/c10d/HashStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>
#include <utility>
#include <vector>

#include "rendezvous.h"
#include "ring.h"
#include "tcp.h"

namespace muster::runtime {
namespace {

// PyTorch's own default. A supervisor normally ends a stuck job first, with a better diagnosis.
constexpr std::chrono::minutes kTimeout{30};

class FinishedWork : public c10d::Work {
 public:
  FinishedWork(int rank, c10d::OpType type, const std::vector<at::Tensor>& tensors)
      : Work(rank, type),
        future_(c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors())) {
    future_->markCompleted(tensors);
    finish();
  }

  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override { return future_; }

 private:
  c10::intrusive_ptr<c10::ivalue::Future> future_;
};

class TcpBackend : public c10d::Backend {
 public:
  explicit TcpBackend(Ring ring) : Backend(ring.rank(), ring.size()), ring_(std::move(ring)) {}

  const std::string getBackendName() const override { return "muster-tcp"; }

  c10::intrusive_ptr<c10d::Work> allreduce(std::vector<at::Tensor>& tensors,
                                           const c10d::AllreduceOptions& options) override {
    TORCH_CHECK(options.reduceOp == c10d::ReduceOp::SUM, "muster-tcp reduces by sum only");
    const at::Tensor& tensor = only_tensor(tensors);
    const auto count = static_cast<std::size_t>(tensor.numel());
    if (tensor.scalar_type() == at::kDouble) {
      ring_.all_reduce(std::span(tensor.data_ptr<double>(), count));
    } else {
      TORCH_CHECK(tensor.scalar_type() == at::kFloat, "muster-tcp sums floats and doubles only");
      ring_.all_reduce(std::span(tensor.data_ptr<float>(), count));
    }
    return c10::make_intrusive<FinishedWork>(getRank(), c10d::OpType::ALLREDUCE, tensors);
  }

  c10::intrusive_ptr<c10d::Work> broadcast(std::vector<at::Tensor>& tensors,
                                           const c10d::BroadcastOptions& options) override {
    const at::Tensor& tensor = only_tensor(tensors);
    ring_.broadcast({static_cast<std::byte*>(tensor.data_ptr()), tensor.nbytes()},
                    static_cast<int>(options.rootRank));
    return c10::make_intrusive<FinishedWork>(getRank(), c10d::OpType::BROADCAST, tensors);
  }

 private:
  static const at::Tensor& only_tensor(const std::vector<at::Tensor>& tensors) {
    TORCH_CHECK(tensors.size() == 1 && tensors[0].is_cpu() && tensors[0].is_contiguous(),
                "muster-tcp takes one contiguous CPU tensor");
    return tensors[0];
  }

  Ring ring_;
};

class StoreAddressBook : public AddressBook {
 public:
  StoreAddressBook(c10d::Store& store, const std::string& attempt)
      : store_(store), prefix_("muster/" + attempt + "/address/") {}

  void publish(int rank, const std::string& entry) override { store_.set(key(rank), entry); }

  std::string look_up(int rank) override {
    try {
      return store_.get_to_str(key(rank));
    } catch (const c10::DistStoreError&) {
      throw std::runtime_error("timed out waiting for rank " + std::to_string(rank) +
                               " to join; check that WORLD_SIZE ranks were started");
    }
  }

 private:
  [[nodiscard]] std::string key(int rank) const { return prefix_ + std::to_string(rank); }

  c10d::Store& store_;
  std::string prefix_;
};

Route wait_for_master(const Placement& placement) {
  const Descriptor probe =
      dial_when_listening({placement.master_host, placement.master_port}, after(kTimeout));
  return {.local = local_endpoint(probe).host, .master = remote_endpoint(probe).host};
}

c10::intrusive_ptr<c10d::Store> open_store(const Placement& placement, bool serve) {
  c10d::TCPStoreOptions options;
  options.port = placement.master_port;
  options.isServer = serve;
  options.waitWorkers = false;
  options.timeout = kTimeout;
  return c10::make_intrusive<c10d::TCPStore>(placement.master_host, options);
}

c10::intrusive_ptr<c10d::ProcessGroup> make_group(c10::intrusive_ptr<c10d::Store> store,
                                                  Ring ring) {
  constexpr auto kCustom = c10d::ProcessGroup::BackendType::CUSTOM;
  auto group = c10::make_intrusive<c10d::ProcessGroup>(std::move(store), ring.rank(), ring.size());
  group->setDefaultBackend(kCustom);
  group->setBackend(at::kCPU, kCustom, c10::make_intrusive<TcpBackend>(std::move(ring)));
  return group;
}

}  // namespace

c10::intrusive_ptr<c10d::ProcessGroup> join_job(const Placement& placement) {
  if (placement.world_size == 1) return make_group(c10::make_intrusive<c10d::HashStore>(), {});

  const bool serve = placement.rank == 0 && !placement.launcher_hosts_store;
  c10::intrusive_ptr<c10d::Store> store;
  if (serve) store = open_store(placement, true);
  // A TCPStore client that is refused backs off for seconds, so it dials only an open port.
  const Route route = wait_for_master(placement);
  try {
    if (!serve) store = open_store(placement, false);
    StoreAddressBook book(*store, placement.attempt);
    return make_group(store,
                      connect_ring(placement.rank, placement.world_size, route, book, kTimeout));
  } catch (const c10::DistNetworkError&) {
    if (serve || placement.launcher_hosts_store) throw;
    throw PeerLost(0, "start-up");
  }
}

}  // namespace muster::runtime
