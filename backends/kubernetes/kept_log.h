// A kubelet's log goes with its pod. So each pod, as it ends, sends the operator the end of what it
// has printed, and that is kept in a ConfigMap which the job owns. No I/O.
#pragma once

#include "jobspec/api/job.h"

namespace muster {

constexpr std::size_t kMostKeptText = 4 << 20;

struct KeptLog {
  int launch = 1;
  int node = 0;
  // How many lines come before these. Unknown if the pod did not end in order, and a later one
  // found them on the claim.
  std::optional<std::int64_t> lines_before = {};
  bool is_cut = false;
  std::string path_on_claim = {};  // of the whole log, if the job has a claim
  std::string gzip = {};           // in base64; on its way, encrypted with the job's token first

  // Holds as many of the last lines of `text` as fit in `limit` once compressed.
  void hold(std::string_view text, std::size_t limit);
  [[nodiscard]] Strings lines() const;
  static Type describe();
};

// The first line that a pod prints. A log that lacks it has been rotated.
std::string log_heading(int launch, int node);

// For each pod, compressed. It is in the cluster's own database, so wide jobs and trials get less.
int kept_log_limit(const TrainingJob& job);

std::string kept_log_name(const std::string& id, int launch, int node);
// Fills in a ConfigMap that has its metadata.
void write_kept_log(KeptLog log, Value& config_map);
KeptLog read_kept_log(const Value& config_map);

}  // namespace muster
