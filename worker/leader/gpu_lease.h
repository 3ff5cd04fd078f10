// Jobs on one machine, of any user, keep out of each other's GPUs by locking a file for each. The
// kernel frees the lock when the last process of the job has gone, however it went. Jobs that
// ask for fractions share that lock, and each locks its own thousandths as bytes of the file.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/files.h"
#include "common/gpus.h"
#include "jobspec/status.h"

namespace muster {

struct GpuLease {
  GpuPool granted;
  std::vector<Fd> locks;
  std::optional<Verdict> warning;
};

// The job that has leased a GPU; of several that share it, the latest.
std::optional<std::string> lease_holder(const Gpu& gpu, const Environment& environment);

class GpuLessor {
 public:
  // For `share` of each of `count` GPUs. Throws if the machine has fewer.
  GpuLessor(std::string job_id, int count, Environment environment, double share = 1);

  // All of them or none, so that two jobs never each hold half of what they need.
  std::optional<GpuLease> try_lease();
  // After a refusal: what the job waits for.
  [[nodiscard]] const std::string& reason() const { return reason_; }

 private:
  Fd open_shared(const std::string& name) const;
  // In the order given. Sets the reason if there are too few.
  std::optional<GpuLease> lock_first_free(const std::vector<Gpu>& order);

  std::string job_id_;
  std::size_t count_;
  int parts_;
  std::set<std::string> joined_;  // the UUIDs of those that other jobs have parts of
  Environment environment_;
  GpuPool pool_;
  fs::path folder_path_;
  Fd folder_;
  std::string reason_;
};

}  // namespace muster
