// Whether a failed attempt is followed by another, and how soon. No I/O, and no clock.
#pragma once

#include <optional>
#include <string>

#include "worker/diagnosis/rank_failure.h"

namespace muster {

struct FailedAttempt {
  Reason reason = Reason::Unknown;
  std::optional<int> exit_code = {};  // the culprit's; 128 and the number for a signal
  bool bad_command = false;
  // Equal for two failures that are the same error. Empty if there is no telling.
  std::string error = {};
  std::int64_t step = 0;
  bool saved = false;  // it wrote a checkpoint
  Duration lasted = 0s;

  // `culprit` is null if no process has failed, as when ranks are stopped for a mismatch.
  static FailedAttempt of(const Verdict& verdict, const ProcessReport* culprit, std::int64_t step);
};

struct RestartDecision {
  bool restarts = false;
  bool counts = true;  // towards `maxRestarts`
  Duration pause = 0s;
  std::string why_not = {};  // empty if the job never asked for restarts
  bool used_up = false;
};

// For a failure that has no exit code, or whose code does not matter.
bool rule_says_to_fail(const FailurePolicy& policy, Reason reason);

class RestartPolicy {
 public:
  // Call it once for each failure. `status` has the restarts so far.
  RestartDecision decide(const FailurePolicy& policy, const FailedAttempt& failure,
                         const JobStatus& status);

 private:
  [[nodiscard]] std::string why_hopeless(const FailedAttempt& failure) const;

  std::optional<FailedAttempt> last_;
  int in_a_row_ = 0;
};

}  // namespace muster
