// Work on files, for a process that must go on while storage stalls. No thread here is ever joined,
// so a task must own all that it uses.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/os/time.h"

namespace muster {

// Runs tasks in order, on a thread of its own.
class TaskQueue {
 public:
  explicit TaskQueue(std::size_t room);

  // `bytes` is the memory that the task holds. It waits only while twice the room is taken.
  void post(std::function<void()> task, std::size_t bytes = 0);
  // Whether whoever can should hold back. The whole room is used only while a task has stalled.
  [[nodiscard]] bool is_behind() const;
  // Returns whether all tasks are done.
  bool wait_until_done(Duration patience);
  void wait_until_done();

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

// This process's writes. Do not fork, but to exec, once it has been used.
TaskQueue& disk_queue();
// Standard error may be a file too.
void print_error_later(std::string text);

// Runs a task at once and then after each pause, on a thread of its own, until it is destroyed.
class Periodic {
 public:
  Periodic(Duration pause, std::function<void()> task);
  Periodic(const Periodic&) = delete;
  Periodic& operator=(const Periodic&) = delete;
  ~Periodic();

  // Returns whether a run that began after this call has ended in time.
  bool run_now(Duration patience);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace muster
