// As with NCCL inside one node, calls that do not match, or whose peer has died, never end unless
// the communicator is aborted.
#include <algorithm>
#include <cstdint>

#include "calls.h"

namespace emulated_gpu {
namespace {

using std::string, std::to_string;

template <class Number>
void reduce_as(Parts& parts, ncclRedOp_t op) {
  auto* totals = reinterpret_cast<Number*>(parts[0].data());
  for (size_t i = 0; i < parts[0].size() / sizeof(Number); ++i) {
    Number& total = totals[i];
    for (size_t peer = 1; peer < parts.size(); ++peer) {
      const Number theirs = reinterpret_cast<Number*>(parts[peer].data())[i];
      switch (op) {
        case ncclMax: total = std::max(total, theirs); break;
        case ncclMin: total = std::min(total, theirs); break;
        case ncclProd: total *= theirs; break;
        default: total += theirs;
      }
    }
    if (op == ncclAvg) total /= static_cast<Number>(parts.size());
  }
}

// Types that are not listed give rank 0's values.
const string& reduce(Parts& parts, ncclDataType_t type, ncclRedOp_t op) {
  if (type == ncclFloat32) reduce_as<float>(parts, op);
  if (type == ncclFloat64) reduce_as<double>(parts, op);
  if (type == ncclInt32) reduce_as<std::int32_t>(parts, op);
  if (type == ncclInt64) reduce_as<std::int64_t>(parts, op);
  if (type == ncclUint8) reduce_as<std::uint8_t>(parts, op);
  return parts[0];
}

string concatenate(const Parts& parts, size_t offset = 0, size_t size = string::npos) {
  string all;
  for (const string& part : parts) all += part.substr(offset, size);
  return all;
}

struct Collective {
  string name;  // With the size, what all ranks must agree on.
  const void* input;
  size_t size;
  void* output;
  std::function<string(Parts&)> combine;
};

void run(const Collective& call, ncclComm& comm, long number) {
  comm.wait([&] { return comm.done == number - 1; });
  if (comm.aborted) return;
  const string header = call.name + " " + to_string(call.size) + "\n";
  Parts parts = comm.exchange(to_string(number), header + read_device(call.input, call.size));
  for (string& part : parts) {
    if (!part.starts_with(header)) comm.hang();
    part.erase(0, header.size());
  }
  if (comm.aborted) return;
  call.combine(parts).copy(static_cast<char*>(call.output), string::npos);
  comm.remove(to_string(number - 1) + "." + to_string(comm.rank));
  comm.done = number;
}

ncclResult_t collective(ncclComm* comm, cudaStream_t stream, const Collective& call) {
  return enqueue(comm, stream, [=] {
    return Phases{.run = [=, number = ++comm->issued] { run(call, *comm, number); }};
  });
}

}  // namespace

extern "C" {

ncclResult_t ncclAllReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  const auto combine = [=](Parts& parts) { return reduce(parts, type, op); };
  return collective(comm, stream, {"all_reduce", in, bytes(count, type), out, combine});
}

ncclResult_t ncclReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
  const auto combine = [=](Parts& parts) {
    return comm->rank == root ? reduce(parts, type, op) : "";
  };
  const string name = "reduce" + to_string(root);
  return collective(comm, stream, {name, in, bytes(count, type), out, combine});
}

ncclResult_t ncclBroadcast(const void* in, void* out, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  const auto combine = [=](Parts& parts) { return parts[root]; };
  const string name = "broadcast" + to_string(root);
  const void* mine = comm->rank == root ? in : nullptr;
  return collective(comm, stream, {name, mine, bytes(count, type), out, combine});
}

ncclResult_t ncclBcast(void* data, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       cudaStream_t stream) {
  return ncclBroadcast(data, data, count, type, root, comm, stream);
}

ncclResult_t ncclAllGather(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  const auto combine = [](Parts& parts) { return concatenate(parts); };
  return collective(comm, stream, {"all_gather", in, bytes(count, type), out, combine});
}

ncclResult_t ncclGather(const void* in, void* out, size_t count, ncclDataType_t type, int root,
                        ncclComm_t comm, cudaStream_t stream) {
  const auto combine = [=](Parts& parts) { return comm->rank == root ? concatenate(parts) : ""; };
  const string name = "gather" + to_string(root);
  return collective(comm, stream, {name, in, bytes(count, type), out, combine});
}

ncclResult_t ncclReduceScatter(const void* in, void* out, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  const size_t share = bytes(count, type);
  const auto combine = [=](Parts& parts) {
    return reduce(parts, type, op).substr(share * comm->rank, share);
  };
  return collective(comm, stream, {"reduce_scatter", in, share * comm->size, out, combine});
}

ncclResult_t ncclAlltoAll(const void* in, void* out, size_t count, ncclDataType_t type,
                          ncclComm_t comm, cudaStream_t stream) {
  const size_t share = bytes(count, type);
  const auto combine = [=](Parts& parts) { return concatenate(parts, share * comm->rank, share); };
  return collective(comm, stream, {"all_to_all", in, share * comm->size, out, combine});
}
}

}  // namespace emulated_gpu
