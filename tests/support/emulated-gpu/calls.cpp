#include "calls.h"

#include <array>
#include <utility>
#include <vector>

#include "capture.h"
#include "faults.h"

namespace emulated_gpu {
namespace {

struct Call {
  ncclComm* comm;
  cudaStream_t stream;
  std::function<Phases()> take_turn;
};

thread_local std::vector<Call> group;
thread_local int depth = 0;

Work launch_group(const std::vector<Call>& calls) {
  std::vector<std::pair<ncclComm*, Phases>> turns;
  for (const Call& call : calls) {
    ncclComm* comm = call.comm;
    ++comm->pending;
    const bool broken = comm->async_error != ncclSuccess;
    turns.emplace_back(comm, broken ? Phases{.run = [comm] { comm->hang(); }} : call.take_turn());
  }
  return [turns = std::move(turns)] {
    for (const auto& [comm, phases] : turns) phases.begin();
    for (const auto& [comm, phases] : turns) phases.run();
    for (const auto& [comm, phases] : turns) {
      phases.finish();
      --comm->pending;
    }
  };
}

}  // namespace

ncclResult_t enqueue(ncclComm* comm, cudaStream_t stream, std::function<Phases()> take_turn) {
  count_nccl_call();
  if (const ncclResult_t error = apply_faults(*comm)) return error;
  ncclGroupStart();
  group.push_back({comm, stream, std::move(take_turn)});
  return ncclGroupEnd();
}

size_t bytes(size_t count, ncclDataType_t type) {
  constexpr auto kSizes = std::to_array<size_t>({1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1});
  return count * kSizes.at(type);
}

std::string read_device(const void* data, size_t size) {
  return data ? std::string(static_cast<const char*>(data), size) : "";
}

extern "C" {

ncclResult_t ncclGroupStart() {
  ++depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (--depth > 0 || group.empty()) return ncclSuccess;
  const std::vector<Call> calls = std::exchange(group, {});
  const cudaError_t error = launch(calls.front().stream, [calls] { return launch_group(calls); });
  return error == cudaSuccess ? ncclSuccess : cuda_failure(error);
}
}

}  // namespace emulated_gpu
