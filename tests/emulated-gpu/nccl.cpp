// NCCL, over files. A call returns at once and takes its place in a stream. As with NCCL inside one
// node, calls that do not match, or whose peer has died, never end unless the communicator is
// aborted.
#include <nccl.h>

#include <cstring>
#include <fstream>
#include <map>
#include <random>
#include <sstream>
#include <utility>
#include <vector>

#include "stream.h"

using std::string, std::to_string;
using Parts = std::vector<string>;

struct ncclComm {
  string prefix;
  int rank, size;
  long issued = 0, splits = 0;
  std::atomic<long> done = 0, pending = 0;
  std::atomic<bool> aborted = false;
  std::map<int, long> sent, received;

  string path(const string& name) const { return prefix + "." + name; }
  void post(const string& name, const string& data) const {
    std::ofstream(path(name + ".new"), std::ios::binary) << data;
    rename(path(name + ".new").c_str(), path(name).c_str());
  }
  string take(const string& name) const {
    wait_until([&] { return aborted || access(path(name).c_str(), F_OK) == 0; });
    return (std::ostringstream() << std::ifstream(path(name), std::ios::binary).rdbuf()).str();
  }
  Parts exchange(const string& name, const string& mine) const {
    post(name + "." + to_string(rank), mine);
    Parts all;
    for (int peer = 0; peer < size; ++peer) all.push_back(take(name + "." + to_string(peer)));
    return all;
  }
  void hang() const {
    wait_until([&] { return aborted.load(); });
  }
};

namespace {
struct Call {
  ncclComm* comm;
  Stream* stream;
  std::function<void()> begin, run, finish;
};
thread_local std::vector<Call> group;
thread_local int depth;
string last_error;

size_t bytes(size_t count, ncclDataType_t type) {
  constexpr size_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
  return count * sizes[type];
}
string read(const void* data, size_t size) {
  return size ? string(static_cast<const char*>(data), size) : "";
}

template <class T>
void reduce_as(Parts& parts, ncclRedOp_t op) {
  auto* total = reinterpret_cast<T*>(parts[0].data());
  for (size_t i = 0; i < parts[0].size() / sizeof(T); ++i) {
    for (size_t peer = 1; peer < parts.size(); ++peer) {
      const T x = reinterpret_cast<T*>(parts[peer].data())[i];
      total[i] = op == ncclMax    ? std::max(total[i], x)
                 : op == ncclMin  ? std::min(total[i], x)
                 : op == ncclProd ? total[i] * x
                                  : total[i] + x;
    }
    if (op == ncclAvg) total[i] /= parts.size();
  }
}
// Types that are not listed give rank 0's values.
const string& reduce(Parts& parts, ncclDataType_t type, ncclRedOp_t op) {
  if (type == ncclFloat32) reduce_as<float>(parts, op);
  if (type == ncclFloat64) reduce_as<double>(parts, op);
  if (type == ncclInt32) reduce_as<int32_t>(parts, op);
  if (type == ncclInt64) reduce_as<int64_t>(parts, op);
  if (type == ncclUint8) reduce_as<uint8_t>(parts, op);
  return parts[0];
}

ncclResult_t enqueue(Call call) {
  ++call.comm->pending;
  ncclGroupStart();
  group.push_back(std::move(call));
  return ncclGroupEnd();
}

ncclResult_t collective(const string& name, const void* input, size_t size, void* output,
                        ncclComm* comm, cudaStream_t stream, std::function<string(Parts&)> result) {
  const long number = ++comm->issued;
  const string header = name + " " + to_string(size) + "\n";
  return enqueue({comm, &stream_of(stream), [] {},
                  [=] {
                    wait_until([&] { return comm->aborted || comm->done == number - 1; });
                    Parts parts = comm->exchange(to_string(number),
                                                 header + (input ? read(input, size) : ""));
                    for (string& part : parts)
                      part.starts_with(header) ? void(part.erase(0, header.size())) : comm->hang();
                    if (comm->aborted) return;
                    const string data = result(parts);
                    memcpy(output, data.data(), data.size());
                    unlink(comm->path(to_string(number - 1) + "." + to_string(comm->rank)).c_str());
                    comm->done = number;
                  },
                  [] {}});
}
}  // namespace

extern "C" {
ncclResult_t ncclGetVersion(int* version) { return *version = NCCL_VERSION_CODE, ncclSuccess; }
const char* ncclGetLastError(ncclComm_t) { return last_error.c_str(); }
ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  std::random_device random;
  *id = {};
  snprintf(id->internal, sizeof id->internal, "%s/%x%x", getenv("EMULATED_GPU_DIR"), random(),
           random());
  return ncclSuccess;
}
ncclResult_t ncclCommInitRank(ncclComm_t* out, int size, ncclUniqueId id, int rank) {
  auto* comm = *out = new ncclComm{id.internal, rank, size};
  const char* host = getenv("NCCL_HOSTID");
  const Parts devices =
      comm->exchange("join", to_string(physical_device() + 1) + "000" + (host ? host : ""));
  for (int a = 0; a < size; ++a)
    for (int b = 0; b < a; ++b)
      if (devices[a] == devices[b]) {
        last_error = "Duplicate GPU detected : rank " + to_string(a) + " and rank " + to_string(b) +
                     " both on CUDA device " + devices[a];
        return ncclInvalidUsage;
      }
  return ncclSuccess;
}
ncclResult_t ncclCommInitRankConfig(ncclComm_t* out, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t*) {
  return ncclCommInitRank(out, size, id, rank);
}
ncclResult_t ncclCommSplit(ncclComm_t parent, int color, int key, ncclComm_t* out, ncclConfig_t*) {
  const string name = "split" + to_string(++parent->splits);
  int size = 0, rank = 0, peer = 0;
  for (const string& part : parent->exchange(name, to_string(color) + " " + to_string(key))) {
    int their_color = -1, their_key = 0;
    std::istringstream(part) >> their_color >> their_key;
    if (their_color == color)
      ++size, rank += std::pair(their_key, peer) < std::pair(key, parent->rank);
    ++peer;
  }
  *out =
      color < 0 ? nullptr : new ncclComm{parent->path(name + "-" + to_string(color)), rank, size};
  return ncclSuccess;
}
ncclResult_t ncclCommAbort(ncclComm_t comm) {
  if (comm) comm->aborted = true;
  return ncclSuccess;
}
ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  return wait_until([&] { return !comm || comm->pending == 0; }), ncclSuccess;
}
ncclResult_t ncclCommDestroy(ncclComm_t comm) { return ncclCommFinalize(comm); }
ncclResult_t ncclCommGetAsyncError(ncclComm_t, ncclResult_t* error) { return *error = ncclSuccess; }
ncclResult_t ncclCommCount(const ncclComm_t comm, int* size) {
  return *size = comm->size, ncclSuccess;
}
ncclResult_t ncclCommUserRank(const ncclComm_t comm, int* rank) {
  return *rank = comm->rank, ncclSuccess;
}

ncclResult_t ncclGroupStart() { return ++depth, ncclSuccess; }
ncclResult_t ncclGroupEnd() {
  if (--depth > 0 || group.empty()) return ncclSuccess;
  Stream* stream = group.front().stream;
  stream->push([calls = std::exchange(group, {})] {
    for (const Call& call : calls) call.begin();
    for (const Call& call : calls) call.run();
    for (const Call& call : calls) call.finish(), --call.comm->pending;
  });
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return collective("all_reduce", in, bytes(count, type), out, comm, stream,
                    [=](Parts& parts) { return reduce(parts, type, op); });
}
ncclResult_t ncclReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
  return collective(
      "reduce" + to_string(root), in, bytes(count, type), out, comm, stream,
      [=](Parts& parts) { return comm->rank == root ? reduce(parts, type, op) : ""; });
}
ncclResult_t ncclBroadcast(const void* in, void* out, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  return collective("broadcast" + to_string(root), comm->rank == root ? in : nullptr,
                    bytes(count, type), out, comm, stream,
                    [=](Parts& parts) { return parts[root]; });
}
ncclResult_t ncclBcast(void* data, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       cudaStream_t stream) {
  return ncclBroadcast(data, data, count, type, root, comm, stream);
}
ncclResult_t ncclAllGather(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return collective("all_gather", in, bytes(count, type), out, comm, stream, [](Parts& parts) {
    string all;
    for (const string& part : parts) all += part;
    return all;
  });
}
ncclResult_t ncclGather(const void* in, void* out, size_t count, ncclDataType_t type, int root,
                        ncclComm_t comm, cudaStream_t stream) {
  return collective("gather" + to_string(root), in, bytes(count, type), out, comm, stream,
                    [=](Parts& parts) {
                      string all;
                      for (const string& part : parts) all += part;
                      return comm->rank == root ? all : "";
                    });
}
ncclResult_t ncclReduceScatter(const void* in, void* out, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  const size_t share = bytes(count, type);
  return collective("reduce_scatter", in, share * comm->size, out, comm, stream, [=](Parts& parts) {
    return reduce(parts, type, op).substr(share * comm->rank, share);
  });
}
ncclResult_t ncclAlltoAll(const void* in, void* out, size_t count, ncclDataType_t type,
                          ncclComm_t comm, cudaStream_t stream) {
  const size_t share = bytes(count, type);
  return collective("all_to_all", in, share * comm->size, out, comm, stream, [=](Parts& parts) {
    string all;
    for (const string& part : parts) all += part.substr(share * comm->rank, share);
    return all;
  });
}
ncclResult_t ncclSend(const void* in, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  const string name =
      to_string(comm->rank) + "to" + to_string(peer) + "." + to_string(++comm->sent[peer]);
  // Small messages fit NCCL's buffers, and are sent whether or not the peer receives yet.
  const bool buffered = bytes(count, type) <= 1 << 20;
  return enqueue(
      {comm, &stream_of(stream), [=] { comm->post(name, read(in, bytes(count, type))); }, [] {},
       [=] {
         wait_until([&] {
           return buffered || comm->aborted || access(comm->path(name).c_str(), F_OK) != 0;
         });
       }});
}
ncclResult_t ncclRecv(void* out, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  const string name =
      to_string(peer) + "to" + to_string(comm->rank) + "." + to_string(++comm->received[peer]);
  auto take = [=] {
    const string data = comm->take(name);
    data.size() == bytes(count, type) ? void(memcpy(out, data.data(), data.size())) : comm->hang();
    unlink(comm->path(name).c_str());
  };
  return enqueue({comm, &stream_of(stream), [] {}, take, [] {}});
}
}
