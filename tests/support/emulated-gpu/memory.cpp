// A device's memory is the host's, so copies move real data.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <string>

#include "capture.h"
#include "devices.h"
#include "results.h"

namespace emulated_gpu {
namespace {

constexpr int kPinned = -1;

struct Block {
  size_t size;
  int device;  // Or kPinned.
};

struct Blocks {
  std::mutex mutex;
  std::map<const char*, Block> by_start;
};

Blocks& blocks() {
  static auto* all = new Blocks;
  return *all;
}

// Empty for the host's pageable memory.
std::optional<Block> block_of(const void* pointer) {
  const std::lock_guard lock(blocks().mutex);
  auto after = blocks().by_start.upper_bound(static_cast<const char*>(pointer));
  if (after == blocks().by_start.begin()) return std::nullopt;
  const auto& [start, block] = *--after;
  return pointer < start + block.size ? std::optional(block) : std::nullopt;
}

cudaError_t allocate(void** out, size_t size, int device) {
  if (const cudaError_t error = result(check_unsafe_call())) return error;
  if (size > kDeviceMemory) return result(cudaErrorMemoryAllocation);
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void* start = mmap(nullptr, size + 1, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (start == MAP_FAILED) return result(cudaErrorMemoryAllocation);
  const std::lock_guard lock(blocks().mutex);
  blocks().by_start[static_cast<char*>(start)] = {size + 1, device};
  return give(out, start);
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** out, size_t size) { return allocate(out, size, current_device()); }
cudaError_t cudaHostAlloc(void** out, size_t size, unsigned) {
  return allocate(out, size, kPinned);
}
cudaError_t cudaMallocHost(void** out, size_t size) { return allocate(out, size, kPinned); }

cudaError_t cudaFree(void* pointer) {
  if (const cudaError_t error = check_unsafe_call()) return result(error);
  synchronize_device();
  if (const cudaError_t error = result()) return error;
  const std::lock_guard lock(blocks().mutex);
  if (auto block = blocks().by_start.extract(static_cast<char*>(pointer))) {
    munmap(pointer, block.mapped().size);
  }
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* pointer) { return cudaFree(pointer); }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  give(free, kDeviceMemory);
  return result(give(total, kDeviceMemory));
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* out, const void* pointer) {
  *out = {.type = cudaMemoryTypeUnregistered};
  if (const auto block = block_of(pointer)) {
    out->type = block->device == kPinned ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
    out->device = std::max(block->device, 0);
  }
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind,
                            cudaStream_t stream) {
  Work copy = [=] { std::memmove(to, from, size); };
  if (is_capturing(stream)) return result(launch_quick(stream, copy));
  // A copy from pageable memory reads it at once, and a copy to it waits.
  if (!block_of(from)) {
    copy = [to, staged = std::string(static_cast<const char*>(from), size)] {
      staged.copy(static_cast<char*>(to), staged.size());
    };
  }
  stream_of(stream).push_quick(std::move(copy));
  if (!block_of(to)) stream_of(stream).synchronize();
  return result();
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  cudaMemcpyAsync(to, from, size, kind, nullptr);
  return cudaStreamSynchronize(nullptr);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t stream) {
  return result(launch_quick(stream, [=] { std::memset(to, value, size); }));
}
}

}  // namespace emulated_gpu
