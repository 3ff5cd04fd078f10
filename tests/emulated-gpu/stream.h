// A stream runs its work in order on a thread of its own, so the host runs ahead as it does with a
// GPU.
#pragma once
#include <cuda_runtime_api.h>
#include <unistd.h>

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

template <class Condition>
void wait_until(Condition holds) {
  for (int pause = 20; !holds(); pause = std::min(pause * 2, 2000)) usleep(pause);
}

class Stream {
 public:
  // Like CUDA's launch queue, a full one blocks the caller.
  void push(std::function<void()> work) {
    wait_until([&] { return pending_ < 1024; });
    std::lock_guard lock(mutex_);
    queue_.push_back(std::move(work));
    if (pending_++ == 0) std::thread([this] { drain(); }).detach();
  }
  // For work that cannot block: done at once if nothing is before it.
  void push_quick(std::function<void()> work) { idle() ? work() : push(std::move(work)); }
  bool idle() const { return pending_ == 0; }
  void synchronize() const {
    wait_until([&] { return idle(); });
  }

 private:
  void drain() {
    std::unique_lock lock(mutex_);
    while (!queue_.empty()) {
      auto work = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      work();
      lock.lock();
      --pending_;
    }
  }
  std::mutex mutex_;
  std::deque<std::function<void()>> queue_;
  std::atomic<int> pending_ = 0;
};

Stream& stream_of(cudaStream_t handle);
int physical_device();  // The current device's number on the machine, whatever CUDA_VISIBLE_DEVICES
                        // says.
