#include "common/os/background.h"

#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <thread>

#include "common/os/fd.h"

namespace muster {
namespace {

constexpr std::size_t kRoomForWrites = 8 << 20;
constexpr std::size_t kBytesOfATask = 256;
// A disk that is merely slower than its writers needs no more than this part of the room.
constexpr std::size_t kUsualPart = 16;
constexpr Duration kStalledAfter = 1s;

// Signals stay with the thread that polls for them.
void start_thread(std::function<void()> body) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  std::thread(std::move(body)).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

struct TaskQueue::Shared {
  std::size_t room;
  std::mutex mutex = {};
  std::condition_variable posted = {}, finished = {};
  std::deque<std::pair<std::function<void()>, std::size_t>> tasks = {};
  std::size_t taken = 0;  // by those and by the one that runs
  Instant moved_at = now();

  [[noreturn]] void run() {
    for (std::unique_lock lock(mutex);;) {
      posted.wait(lock, [&] { return !tasks.empty(); });
      auto [task, bytes] = std::move(tasks.front());
      tasks.pop_front();
      moved_at = now();
      lock.unlock();
      task();
      task = nullptr;  // It may own a file, and closing one can stall too.
      lock.lock();
      taken -= bytes;
      finished.notify_all();
    }
  }
};

TaskQueue::TaskQueue(std::size_t room) : shared_(new Shared{room}) {
  start_thread([shared = shared_] { shared->run(); });
}

void TaskQueue::post(std::function<void()> task, std::size_t bytes) {
  std::unique_lock lock(shared_->mutex);
  shared_->finished.wait(lock, [&] { return shared_->taken < 2 * shared_->room; });
  if (shared_->taken == 0) shared_->moved_at = now();
  shared_->taken += shared_->tasks.emplace_back(std::move(task), bytes + kBytesOfATask).second;
  shared_->posted.notify_one();
}

bool TaskQueue::is_behind() const {
  const std::lock_guard lock(shared_->mutex);
  const bool has_stalled = now() - shared_->moved_at > kStalledAfter;
  return shared_->taken >= shared_->room / (has_stalled ? 1 : kUsualPart);
}

bool TaskQueue::wait_until_done(Duration patience) {
  std::unique_lock lock(shared_->mutex);
  return shared_->finished.wait_for(lock, patience, [&] { return shared_->taken == 0; });
}

void TaskQueue::wait_until_done() {
  std::unique_lock lock(shared_->mutex);
  shared_->finished.wait(lock, [&] { return shared_->taken == 0; });
}

TaskQueue& disk_queue() {
  static TaskQueue queue(kRoomForWrites);
  return queue;
}

void print_error_later(std::string text) {
  const std::size_t bytes = text.size();
  disk_queue().post([text = std::move(text)] { write_all(STDERR_FILENO, text); }, bytes);
}

struct Periodic::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  std::int64_t begun = 0, ended = 0, wanted = 0;
  bool is_stopped = false;

  void run(Duration pause, const std::function<void()>& task) {
    for (std::unique_lock lock(mutex); !is_stopped;) {
      ++begun;
      lock.unlock();
      task();
      lock.lock();
      ended = begun;
      changed.notify_all();
      changed.wait_for(lock, pause, [&] { return is_stopped || wanted > ended; });
    }
  }
};

Periodic::Periodic(Duration pause, std::function<void()> task)
    : shared_(std::make_shared<Shared>()) {
  start_thread([shared = shared_, pause, task = std::move(task)] { shared->run(pause, task); });
}

Periodic::~Periodic() {
  const std::lock_guard lock(shared_->mutex);
  shared_->is_stopped = true;
  shared_->changed.notify_all();
}

bool Periodic::run_now(Duration patience) {
  std::unique_lock lock(shared_->mutex);
  const std::int64_t wanted = shared_->wanted = shared_->begun + 1;
  shared_->changed.notify_all();
  return shared_->changed.wait_for(lock, patience, [&] { return shared_->ended >= wanted; });
}

}  // namespace muster
