#include "worker/agent/stack_reader.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <thread>

namespace muster {
namespace {

constexpr Duration kTimeToReadStacks = 10s;

}  // namespace

struct StackReader::Shared {
  std::mutex mutex;
  std::deque<std::pair<pid_t, StackDepth>> questions;
  std::map<pid_t, StackReading> answers;
  bool is_serving = false;
  std::atomic<pid_t> child = 0;
};

StackReader::StackReader() : shared_(std::make_shared<Shared>()) {}

StackReader::~StackReader() { cancel(); }

void StackReader::serve(const std::shared_ptr<Shared>& shared) {
  std::unique_lock lock(shared->mutex);
  while (!shared->questions.empty()) {
    const auto [pid, depth] = shared->questions.front();
    shared->questions.pop_front();
    lock.unlock();
    StackReading reading =
        read_stacks(pid, depth, kTimeToReadStacks, [&](pid_t child) { shared->child = child; });
    lock.lock();
    shared->answers[pid] = std::move(reading);
  }
  shared->is_serving = false;
}

void StackReader::ask(pid_t pid, StackDepth depth) {
  const std::lock_guard lock(shared_->mutex);
  if (std::ranges::count(shared_->questions, std::pair(pid, depth)) > 0) return;
  shared_->questions.emplace_back(pid, depth);
  if (!std::exchange(shared_->is_serving, true)) std::thread(serve, shared_).detach();
}

void StackReader::cancel() {
  const std::lock_guard lock(shared_->mutex);
  shared_->questions.clear();
}

std::map<pid_t, StackReading> StackReader::take_answers() {
  const std::lock_guard lock(shared_->mutex);
  return std::exchange(shared_->answers, {});
}

bool StackReader::is_busy() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->is_serving;
}

bool StackReader::has_started(pid_t pid) const { return shared_->child == pid; }

}  // namespace muster
