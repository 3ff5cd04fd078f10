// NCCL's send and receive. A message is a file, which its receiver removes.
#include "calls.h"

namespace emulated_gpu {
namespace {

// A message that fits NCCL's buffers is sent whether or not its peer receives yet.
constexpr size_t kBuffered = size_t{1} << 20;

std::string message_name(int from, int to, long number) {
  return std::to_string(from) + "to" + std::to_string(to) + "." + std::to_string(number);
}

}  // namespace

extern "C" {

ncclResult_t ncclSend(const void* in, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  const size_t size = bytes(count, type);
  return enqueue(comm, stream, [=] {
    const std::string name = message_name(comm->rank, peer, ++comm->sent[peer]);
    const auto sent = [=] { return size <= kBuffered || !comm->has(name); };
    return Phases{.begin = [=] { comm->post(name, read_device(in, size)); },
                  .finish = [=] { comm->wait(sent); }};
  });
}

ncclResult_t ncclRecv(void* out, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  const size_t size = bytes(count, type);
  return enqueue(comm, stream, [=] {
    const std::string name = message_name(peer, comm->rank, ++comm->received[peer]);
    return Phases{.run = [=] {
      const std::string data = comm->take(name);
      if (data.size() != size) return comm->hang();
      data.copy(static_cast<char*>(out), size);
      comm->remove(name);
    }};
  });
}
}

}  // namespace emulated_gpu
