#pragma once

#include <chrono>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "collectives/communicator.h"
#include "ddp/placement.h"

namespace muster::runtime {

struct Rendezvous {
  c10::intrusive_ptr<c10d::Store> store;  // With keys that no other meeting has.
  Communicator communicator;
};

// Finds the other ranks through PyTorch's own store, which torchrun may be serving.
// `ordinal` counts this process's meetings.
Rendezvous rendezvous(const Placement& placement, int ordinal, std::chrono::milliseconds timeout);

}  // namespace muster::runtime
