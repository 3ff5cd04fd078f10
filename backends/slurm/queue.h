#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "jobspec/api/records.h"

namespace muster {

struct QueuedJob {
  std::string number;
  std::string state;
  std::string reason;
  std::string name;
  std::string folder = {};   // the last part of its working directory
  std::string cluster = {};  // if the question named clusters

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

// From `scontrol show config`, in the form of JobHandle::cluster.
std::string parse_cluster(std::string_view config);

// How old an answer may be for a job that last changed `quiet` ago. Questions come at 2, 4, 8 ...
// seconds, and then once in each `interval`.
Duration acceptable_age(Duration quiet, Duration interval);

// The answer is kept in a file, so that all muster commands of one home and cluster share one rate.
class SlurmQueue {
 public:
  // `clusters` is as for --clusters, or empty for the one that Slurm's commands reach.
  SlurmQueue(fs::path home, Duration interval, std::string clusters = {})
      : home_(std::move(home)), interval_(interval), clusters_(std::move(clusters)) {}

  // For a job that last changed at `changed_at`. The answer may be from before that.
  QueueSnapshot look(Timestamp changed_at);
  // Whatever the rate.
  QueueSnapshot ask();
  // The one that Slurm's commands reach from here. Empty if it does not say.
  std::string cluster();
  // The last answer, however old.
  QueueSnapshot stored();

 private:
  fs::path file(const char* extension);

  fs::path home_;
  Duration interval_;
  std::string clusters_;
  std::mutex mutex_;
  std::string cluster_;
  std::optional<Instant> asked_in_vain_at_;
};

}  // namespace muster
