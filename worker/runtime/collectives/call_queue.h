#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace muster::runtime {

// Runs tasks one at a time and in order. A thread that waits for one runs it itself if nobody has
// begun it, so a blocking call costs no switch of threads.
class CallQueue {
 public:
  using Task = std::function<void(bool in_background)>;
  enum class Start { Now, WhenAwaited };

  CallQueue() = default;
  CallQueue(const CallQueue&) = delete;
  CallQueue& operator=(const CallQueue&) = delete;
  // Waits for the task that is running, and drops the rest.
  ~CallQueue();

  // Returns its number, from 1.
  std::uint64_t add(Task task, Start start);
  // Throws what that task threw, or the first before it that did; none runs after that one.
  void wait(std::uint64_t number);

 private:
  void run_next(std::unique_lock<std::mutex>& lock, bool in_background);
  void serve();

  std::mutex mutex_;
  std::condition_variable work_came_, task_ended_;
  std::deque<Task> tasks_;
  std::uint64_t added_ = 0, urgent_ = 0, succeeded_ = 0;
  bool is_running_ = false, is_closing_ = false;
  std::exception_ptr error_;
  std::thread thread_;
};

}  // namespace muster::runtime
