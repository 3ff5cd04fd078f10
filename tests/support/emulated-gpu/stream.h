// A stream runs its work in order on a thread of its own, so the host runs ahead as with a GPU.
#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>

namespace emulated_gpu {

using Work = std::function<void()>;

class Stream {
 public:
  // Like CUDA's launch queue, a full one blocks the caller.
  void push(Work work);
  // For work that cannot block: it is done at once if nothing is before it.
  void push_quick(Work work);
  bool idle() const { return pending_ == 0; }
  void synchronize() const;

 private:
  void drain();

  std::mutex mutex_;
  std::deque<Work> queue_;
  std::atomic<int> pending_ = 0;
};

bool is_default_stream(cudaStream_t handle);
Stream& stream_of(cudaStream_t handle);
void synchronize_device();

}  // namespace emulated_gpu
