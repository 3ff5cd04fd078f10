#pragma once

#include <map>
#include <memory>

#include "worker/agent/py_spy.h"

namespace muster {

// Runs py-spy on a thread of its own, one process at a time, so that no heartbeat waits for it.
class StackReader {
 public:
  StackReader();
  StackReader(const StackReader&) = delete;
  StackReader& operator=(const StackReader&) = delete;
  ~StackReader();

  // Does nothing if the same question is open.
  void ask(pid_t pid, StackDepth depth);
  // Drops the questions that have not been started.
  void cancel();
  std::map<pid_t, StackReading> take_answers();
  [[nodiscard]] bool is_busy() const;
  // Whether it is our latest py-spy.
  [[nodiscard]] bool has_started(pid_t pid) const;

 private:
  struct Shared;
  static void serve(const std::shared_ptr<Shared>& shared);

  std::shared_ptr<Shared> shared_;
};

}  // namespace muster
