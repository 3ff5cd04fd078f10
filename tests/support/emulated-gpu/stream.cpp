#include "stream.h"

#include <array>
#include <cstdint>
#include <thread>
#include <utility>
#include <vector>

#include "capture.h"
#include "devices.h"
#include "faults.h"
#include "results.h"
#include "waiting.h"

namespace emulated_gpu {
namespace {

constexpr int kQueueLength = 1024;

struct Streams {
  std::mutex mutex;
  std::vector<Stream*> created;
  std::array<Stream, 16> defaults;
};

// Never destroyed, since their threads may outlive main.
Streams& streams() {
  static auto* all = new Streams;
  return *all;
}

}  // namespace

void Stream::push(Work work) {
  wait_for_device([&] { return pending_ < kQueueLength; });
  const std::lock_guard lock(mutex_);
  queue_.push_back(std::move(work));
  if (pending_++ == 0) std::thread([this] { drain(); }).detach();
}

void Stream::push_quick(Work work) {
  if (!idle()) return push(std::move(work));
  if (device_error() == cudaSuccess) work();
}

void Stream::synchronize() const {
  wait_for_device([&] { return idle(); });
}

void Stream::drain() {
  std::unique_lock lock(mutex_);
  while (!queue_.empty()) {
    const Work work = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    if (device_error() == cudaSuccess) work();
    lock.lock();
    --pending_;
  }
}

bool is_default_stream(cudaStream_t handle) {
  return reinterpret_cast<std::uintptr_t>(handle) < 3;  // Null, legacy or per thread.
}

Stream& stream_of(cudaStream_t handle) {
  if (is_default_stream(handle)) return streams().defaults.at(current_device());
  return *reinterpret_cast<Stream*>(handle);
}

void synchronize_device() {
  std::unique_lock lock(streams().mutex);
  const std::vector<Stream*> created = streams().created;
  lock.unlock();
  for (const Stream* stream : created) stream->synchronize();
  stream_of(nullptr).synchronize();
}

extern "C" {

cudaError_t cudaStreamCreate(cudaStream_t* out) {
  const std::lock_guard lock(streams().mutex);
  return give(out, reinterpret_cast<cudaStream_t>(streams().created.emplace_back(new Stream)));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* out, unsigned) { return cudaStreamCreate(out); }

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* out, unsigned, int) {
  return cudaStreamCreate(out);
}

cudaError_t cudaStreamGetPriority(cudaStream_t, int* priority) { return give(priority, 0); }

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  if (const cudaError_t error = check_stream_query(stream)) return result(error);
  return result(stream_of(stream).idle() ? cudaSuccess : cudaErrorNotReady);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (const cudaError_t error = check_stream_query(stream)) return result(error);
  stream_of(stream).synchronize();
  return result();
}

cudaError_t cudaDeviceSynchronize() {
  if (const cudaError_t error = check_device_query()) return result(error);
  synchronize_device();
  return result();
}
}

}  // namespace emulated_gpu
