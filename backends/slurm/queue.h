#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobspec/records.h"

namespace muster {

struct QueuedJob {
  std::string number;
  std::string state;
  std::string reason;
  std::string name;

  static Type describe();
};

// One answer from squeue, about all of the user's jobs.
struct QueueSnapshot {
  int format = kFormat;
  Timestamp asked_at;
  std::string error;  // why there is no answer
  std::vector<QueuedJob> jobs;

  // By number if it is known, and otherwise by name.
  [[nodiscard]] const QueuedJob* find(const std::string& number, const std::string& name) const;
  static Type describe();
};

std::vector<QueuedJob> parse_queue(std::string_view listing);

// How old an answer may be for a job that last changed `quiet` ago. Questions come at 2, 4, 8 ...
// seconds, and then once in each `interval`.
Duration acceptable_age(Duration quiet, Duration interval);

// The answer is kept in a file, so that all muster commands of one home share one rate.
class SlurmQueue {
 public:
  SlurmQueue(fs::path home, Duration interval) : home_(std::move(home)), interval_(interval) {}

  // For a job that last changed at `changed_at`. The answer may be from before that.
  QueueSnapshot look(Timestamp changed_at);
  // Whatever the rate.
  QueueSnapshot ask();

 private:
  [[nodiscard]] QueueSnapshot stored() const;

  fs::path home_;
  Duration interval_;
};

}  // namespace muster
