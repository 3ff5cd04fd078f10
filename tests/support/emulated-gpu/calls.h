// An NCCL call returns at once, and takes its place in a stream with the others of its group.
#pragma once

#include <functional>
#include <string>

#include "communicator.h"
#include "stream.h"

namespace emulated_gpu {

// Every call of a group begins before any runs, so that sends cannot wait behind receives.
struct Phases {
  Work begin = [] {};
  Work run = [] {};
  Work finish = [] {};
};

// `take_turn` numbers the call. It runs at each launch, so a captured call takes no number.
ncclResult_t enqueue(ncclComm* comm, cudaStream_t stream, std::function<Phases()> take_turn);

size_t bytes(size_t count, ncclDataType_t type);
std::string read_device(const void* data, size_t size);

}  // namespace emulated_gpu
