#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "common/os/time.h"

namespace muster {

// Keys to look at. A key waits in it once however often it is added, is held by one worker at a
// time, and comes back if it is added while it is held.
class WorkQueue {
 public:
  void add(const std::string& key, Instant when = now());
  // Waits for a key that is due. Nothing once the queue is closed.
  std::optional<std::string> take();
  void done(const std::string& key);
  // Done, and added again after a pause that doubles with each failure in a row. Retries of all
  // keys together are held to a steady rate. Returns the pause.
  Duration retry(const std::string& key);
  void close();
  // Keys that are due, or held.
  std::size_t backlog();

 private:
  void schedule(const std::string& key, Instant when);
  void release(const std::string& key);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Instant> due_;
  std::set<std::pair<Instant, std::string>> order_;  // of those that are not held
  std::set<std::string> held_;
  std::map<std::string, int> failures_;
  Instant next_retry_;
  bool closed_ = false;
};

}  // namespace muster
