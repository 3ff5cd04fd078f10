// The line of jobs that wait for GPUs. A job marks, for each GPU that it could use, the time at
// which it was submitted. So the line needs no watchdog, and a job that dies leaves it.
#pragma once

#include <vector>

#include "worker/devices/gpus.h"
#include "worker/devices/lock_board.h"

namespace muster {

class GpuQueue {
 public:
  // Joins the line, and leaves it when destroyed.
  GpuQueue(std::vector<LockBoard> boards, const std::vector<Gpu>& gpus, Timestamp submitted,
           Instant time);

  // A job that has not called this for a while, as a frozen one, is passed until it does again.
  void show_life(Instant time);
  [[nodiscard]] bool has_earlier_job(const Gpu& gpu, Instant time) const;

 private:
  std::vector<LockBoard> boards_;
  std::int64_t ticket_;
  std::int64_t last_sign_ = 0;
};

}  // namespace muster
