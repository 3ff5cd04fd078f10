// Jobs on one machine, of any user, keep out of each other's GPUs by locking a file for each. The
// kernel frees the lock when the last process of the job has gone, however it went.
#pragma once

#include <optional>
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

class GpuLessor {
 public:
  // Throws if the machine has fewer than `count`.
  GpuLessor(std::string job_id, int count, Environment environment);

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
  Environment environment_;
  GpuPool pool_;
  fs::path folder_path_;
  Fd folder_;
  std::string reason_;
};

}  // namespace muster
