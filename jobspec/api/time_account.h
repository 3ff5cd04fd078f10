#pragma once

#include <optional>

#include "common/doc/reflect.h"

namespace muster {

enum class TimeUse {
  Queued,
  Starting,
  Training,
  Stalled,
  Restarting,
  Evaluating,
  Compiling,
  Checkpointing,
  Lost
};
const Strings& names_of(TimeUse);

// Where a job's time has gone. It is stored only when the use changes, so a reader brings it up to
// date.
struct TimeAccount {
  Duration queued = 0s, starting = 0s, training = 0s, stalled = 0s, restarting = 0s;
  Duration evaluating = 0s, compiling = 0s, checkpointing = 0s, lost = 0s;
  std::optional<double> useful_share = {};  // from the first step that is seen
  std::optional<TimeUse> current = {};
  Timestamp as_of = {};

  // Books the time since `as_of` under the current use. With no `next`, the account is closed.
  void turn_to(std::optional<TimeUse> next, Timestamp time);
  void bring_up_to(Timestamp time) { turn_to(current, time); }
  // For time whose use became clear only later. It moves no more than there is.
  void rebook(Duration amount, TimeUse from, TimeUse to);
  // Whatever is unaccounted for since the job's submission, it spent in a queue.
  void open_at(Timestamp submit_time);

  [[nodiscard]] Duration& under(TimeUse use);
  [[nodiscard]] Duration total() const;
  static Type describe();
};

}  // namespace muster
