#pragma once

#include <mutex>

#include "backends/kubernetes/api.h"

namespace muster {

// A copy of some objects. A full listing comes between begin_listing() and end_listing(), and what
// it did not put is gone.
class Mirror {
 public:
  virtual ~Mirror() = default;
  virtual void put(Value& object) = 0;
  virtual void erase(const Value& object) = 0;

  void begin_listing();
  void end_listing();
  [[nodiscard]] bool was_listed() const { return was_listed_; }

 protected:
  // Drops what was last put in another listing than this one. The mirror is locked.
  virtual void drop_unlisted() = 0;

  mutable std::mutex mutex_;
  int listing_ = 0;

 private:
  std::atomic<bool> was_listed_ = false;
};

// Lists, then watches, for ever. It lists again when the watch has expired, and backs off when the
// API server is away.
[[noreturn]] void list_and_watch(KubernetesApi& api, const std::string& collection,
                                 const Query& filter, Mirror& mirror);

// One line on standard error, with the time.
void log_line(const std::string& text);

}  // namespace muster
