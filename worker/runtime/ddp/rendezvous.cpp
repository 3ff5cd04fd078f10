#include "ddp/rendezvous.h"

#include <ATen/Parallel.h>

#include <string>
#include <torch/csrc/distributed/c10d/HashStore.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "collectives/rendezvous.h"
#include "collectives/tcp.h"
#include "muster/errors.h"

namespace muster::runtime {
namespace {

class StoreAddressBook : public AddressBook {
 public:
  StoreAddressBook(c10d::Store& store, int size) : store_(store), size_(size) {}

  void publish(int page, const std::string& entry) override { store_.set(key(page), entry); }

  std::string look_up(int page) override {
    try {
      return store_.get_to_str(key(page));
    } catch (const c10::DistStoreError&) {
      const std::string whom = page < size_ ? "rank " + std::to_string(page) : "the other ranks";
      throw CollectiveTimeout("start-up timed out waiting for " + whom +
                              "; check that WORLD_SIZE ranks were started");
    }
  }

 private:
  static std::string key(int page) { return "address/" + std::to_string(page); }

  c10d::Store& store_;
  int size_;
};

Route wait_for_master(const Placement& placement, std::chrono::milliseconds timeout) {
  const Descriptor probe =
      dial_when_listening({placement.master_host, placement.master_port}, after(timeout));
  return {.local = local_endpoint(probe).host, .master = remote_endpoint(probe).host};
}

}  // namespace

Rendezvous rendezvous(const Placement& placement, int ordinal, std::chrono::milliseconds timeout) {
  if (placement.world_size == 1) return {c10::make_intrusive<c10d::HashStore>(), {}};

  const bool serves = placement.rank == 0 && !placement.launcher_hosts_store;
  const auto open_store = [&]() -> c10::intrusive_ptr<c10d::Store> {
    c10d::TCPStoreOptions options;
    options.port = placement.master_port;
    options.isServer = serves;
    options.waitWorkers = false;
    options.timeout = timeout;
    options.multiTenant = true;
    auto tcp = c10::make_intrusive<c10d::TCPStore>(placement.master_host, options);
    // It serves until the process ends: a quicker rank may already be there for the next Job.
    static auto& served = *new c10::intrusive_ptr<c10d::TCPStore>;
    if (serves) served = tcp;
    return c10::make_intrusive<c10d::PrefixStore>(
        "muster/" + placement.attempt + "/" + std::to_string(ordinal), tcp);
  };
  c10::intrusive_ptr<c10d::Store> store;
  if (serves) store = open_store();
  // A TCPStore client that is refused backs off for seconds, so it dials only an open port.
  Newcomer self{placement.rank, placement.world_size, wait_for_master(placement, timeout),
                describe_this_host(), timeout};
  self.host.threads = at::get_num_threads();
  if (!placement.may_share_memory) self.host.node.clear();
  try {
    if (!serves) store = open_store();
    StoreAddressBook book(*store, placement.world_size);
    return {store, connect_ranks(self, book)};
  } catch (const c10::DistNetworkError&) {
    if (serves || placement.launcher_hosts_store) throw;
    Failure::lost(0, "start-up").raise();
  }
}

}  // namespace muster::runtime
