#pragma once

#include <optional>
#include <string>
#include <utility>

#include "common/os/background.h"
#include "common/os/mailbox.h"
#include "common/os/signals.h"
#include "store/job_directory.h"

namespace muster {

struct StopRequest {
  std::string why;
  bool force = false;
  bool by_signal = false;  // alone, and so perhaps from a scheduler
};

// Every way in which a leader is told to stop: `muster cancel`, a signal, the deletion of its job's
// directory, and the death of the `muster run` that it belongs to. Make it before any thread.
class StopRequests {
 public:
  // `lifeline` is a pipe that closes when `muster run` dies. It may be empty.
  StopRequests(const JobDirectory& job, Fd lifeline, Duration look_every);

  // It also wakes the poller when a child ends.
  void watch(Poller& poller);
  // The strongest so far.
  const std::optional<StopRequest>& check();
  // The same after a fresh look at the directory, unless that stalls.
  const std::optional<StopRequest>& check_afresh();
  [[nodiscard]] Instant next_check() const { return now() + look_every_; }
  // Whether the leader has been continued since the last call, as after `scontrol suspend`.
  bool take_resumption() { return std::exchange(resumed_, false); }

 private:
  void add(StopRequest request);

  Fd lifeline_;
  Signals signals_;
  Duration look_every_;
  std::shared_ptr<Mailbox<StopRequest>> found_;
  Periodic looking_;
  std::optional<StopRequest> request_;
  bool looked_after_signal_ = false;
  bool resumed_ = false;
};

}  // namespace muster
