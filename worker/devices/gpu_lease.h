// Jobs on one machine, of any user, keep out of each other's GPUs by locking thousandths of each.
// The kernel frees the locks when the last process of the job has gone, however it went.
//
// A GPU is locked twice. The machine's board cannot be deleted. The GPU's file in the lease folder
// names the holder, and is seen by containers that share the folder but have a /dev of their own.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/os/files.h"
#include "jobspec/api/status.h"
#include "worker/devices/gpu_queue.h"
#include "worker/devices/gpus.h"

namespace muster {

struct GpuLease {
  GpuPool granted;
  std::vector<Fd> files;  // one for each GPU
  std::vector<Fd> boards;
  std::optional<Verdict> warning;
};

// The job that has leased a GPU; of several that share it, the latest.
std::optional<std::string> lease_holder(const Gpu& gpu, const Environment& environment);

class GpuLessor {
 public:
  // For `share` of each of `count` GPUs. Throws if the machine has fewer.
  GpuLessor(std::string job_id, int count, Environment environment, double share,
            Timestamp submitted);

  // All of them or none, so that two jobs never each hold half of what they need. None
  // that a job which was submitted earlier is waiting for.
  std::optional<GpuLease> try_lease();
  // After a refusal: what the job waits for.
  [[nodiscard]] const std::string& reason() const { return reason_; }
  // Makes the lease's files anew, if they have been deleted.
  void mend(GpuLease& lease) const;

 private:
  [[nodiscard]] Fd open_shared(const std::string& name) const;
  // Adds it to `lease`, or returns false.
  bool try_add(const Gpu& gpu, GpuLease& lease) const;
  [[nodiscard]] bool try_claim(const Fd& file) const;
  std::optional<GpuLease> choose();
  // In the order given. Sets the reason if there are too few.
  std::optional<GpuLease> lock_first_free(const std::vector<Gpu>& order);

  std::string job_id_;
  std::size_t count_;
  int parts_;
  std::set<std::string> joined_;  // the UUIDs of those that other jobs have parts of
  Environment environment_;
  GpuPool pool_;
  fs::path folder_;
  std::optional<GpuQueue> queue_;
  std::string reason_;
};

}  // namespace muster
