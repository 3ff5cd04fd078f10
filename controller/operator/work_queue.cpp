#include "controller/operator/work_queue.h"

#include <algorithm>

namespace muster {
namespace {

constexpr Duration kFirstPause = 50ms;
constexpr Duration kLongestPause = 15s;
constexpr Duration kBetweenRetries = 50ms;

}  // namespace

void WorkQueue::add(const std::string& key, Instant when) {
  const std::lock_guard lock(mutex_);
  schedule(key, when);
}

void WorkQueue::schedule(const std::string& key, Instant when) {
  const auto [entry, fresh] = due_.try_emplace(key, when);
  if (!fresh && entry->second <= when) return;
  order_.erase({entry->second, key});
  entry->second = when;
  if (!held_.contains(key)) order_.emplace(when, key);
  changed_.notify_all();
}

std::optional<std::string> WorkQueue::take() {
  std::unique_lock lock(mutex_);
  while (!closed_ && (order_.empty() || order_.begin()->first > now())) {
    changed_.wait_until(lock, order_.empty() ? now() + 1h : Instant(order_.begin()->first));
  }
  if (closed_) return std::nullopt;
  std::string key = std::move(order_.extract(order_.begin()).value().second);
  due_.erase(key);
  held_.insert(key);
  return key;
}

void WorkQueue::release(const std::string& key) {
  held_.erase(key);
  if (const auto entry = due_.find(key); entry != due_.end()) order_.emplace(entry->second, key);
  changed_.notify_all();
}

void WorkQueue::done(const std::string& key) {
  const std::lock_guard lock(mutex_);
  failures_.erase(key);
  release(key);
}

Duration WorkQueue::retry(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const Instant start = now();
  next_retry_ = std::max(next_retry_, start) + kBetweenRetries;
  const Duration own =
      std::min<Duration>(kFirstPause * (1 << std::min(failures_[key]++, 16)), kLongestPause);
  const Instant when = std::max(start + own, next_retry_);
  schedule(key, when);
  release(key);
  return when - start;
}

void WorkQueue::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

std::size_t WorkQueue::backlog() {
  const std::lock_guard lock(mutex_);
  return held_.size() + std::distance(order_.begin(), order_.lower_bound({now() + 1ms, ""}));
}

}  // namespace muster
