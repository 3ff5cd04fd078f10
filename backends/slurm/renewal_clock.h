// When to stop a job that is to be requeued at its time limit. No I/O.
#pragma once

#include <optional>

#include "backends/slurm/slurm_control.h"
#include "backends/slurm/spec.h"
#include "worker/leader/supervisor.h"

namespace muster {

// Only Slurm knows the limit: a partition has a default, backfill may grant as little as
// --time-min, and `scontrol update` changes it at any time. So it is asked now and then, and always
// just before the ranks are stopped.
class RenewalClock {
 public:
  // `asked_for` stands in until Slurm answers. If `is_ours`, the leader enforces it too.
  RenewalClock(const SlurmRenewal& settings, std::optional<Duration> asked_for, bool is_ours,
               Instant start);

  [[nodiscard]] bool wants_to_ask(Instant time) const { return time >= next_question_; }
  // Returns a renewal once it is time for one. `answer` is empty if Slurm gave none.
  std::optional<Renewal> hear(const std::optional<SlurmTime>& answer, Instant time);

 private:
  struct End {
    Duration limit;
    Instant at;
  };

  SlurmRenewal settings_;
  Instant start_, next_question_;
  std::optional<End> end_, own_end_;
};

}  // namespace muster
