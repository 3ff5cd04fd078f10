#include "collectives/call_queue.h"

#include <utility>

#include "base/quiet_thread.h"

namespace muster::runtime {

CallQueue::~CallQueue() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  work_came_.notify_one();
  thread_.join();
}

std::uint64_t CallQueue::add(Task task, Start start) {
  const std::lock_guard lock(mutex_);
  if (!error_) tasks_.push_back(std::move(task));
  ++added_;
  if (start == Start::Now) {
    urgent_ = added_;
    if (!thread_.joinable()) thread_ = start_quiet_thread("muster-calls", [this] { serve(); });
    work_came_.notify_one();
  }
  return added_;
}

void CallQueue::wait(std::uint64_t number) {
  std::unique_lock lock(mutex_);
  while (succeeded_ < number) {
    if (error_) std::rethrow_exception(error_);
    if (is_running_) {
      task_ended_.wait(lock);
    } else {
      run_next(lock, false);
    }
  }
  if (succeeded_ < urgent_) work_came_.notify_one();
}

void CallQueue::run_next(std::unique_lock<std::mutex>& lock, bool in_background) {
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  is_running_ = true;
  lock.unlock();
  std::exception_ptr error;
  try {
    task(in_background);
  } catch (...) {
    error = std::current_exception();
  }
  task = nullptr;
  lock.lock();
  is_running_ = false;
  if (!error) ++succeeded_;
  error_ = std::move(error);
  task_ended_.notify_all();
}

void CallQueue::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    work_came_.wait(
        lock, [this] { return is_closing_ || (!is_running_ && !error_ && succeeded_ < urgent_); });
    if (is_closing_) return;
    run_next(lock, true);
  }
}

}  // namespace muster::runtime
