#pragma once

#include <mutex>

#include "backends/kubernetes/sweep_resource.h"
#include "controller/operator/cluster_cache.h"
#include "controller/operator/work_queue.h"
#include "controller/sweeps/trial_scheduler.h"

namespace muster {

// Mirrors the Sweeps, by "NAMESPACE/NAME", and carries out steer() on the TrainingJobs that they
// own.
class SweepReconciler : public Mirror {
 public:
  SweepReconciler(KubernetesApi& api, WorkQueue& queue) : api_(api), queue_(queue) {}

  void begin_listing() override;
  void put(Value& resource) override;
  void erase(const Value& resource) override;
  void end_listing() override;

  [[nodiscard]] Strings keys() const;
  [[nodiscard]] std::optional<SweepResource> sweep(const std::string& key) const;
  // With a key of the ClusterCache.
  void on_job_change(const std::string& job_key);

  // Returns when to look again, if nothing changes before. Throws if it should be tried again.
  std::optional<Timestamp> reconcile(const std::string& key, const ClusterCache& jobs);

 private:
  struct Entry {
    std::string json;
    std::int64_t version = 0;
    int listing = 0;
    // Of its trials that have not ended, by their jobs' names.
    std::map<std::string, std::string> job_keys = {};
    std::map<std::string, TrialNews> refusals = {};
  };

  void store(Value& resource, bool is_own_write);
  std::optional<JobResource> job_of(const std::string& key, const SweepResource& owner,
                                    const Trial& trial, const ClusterCache& jobs);
  void watch_job(const std::string& key, const JobResource& job);
  void start(const std::string& key, const SweepResource& owner, const Trial& trial);
  void write_status(const SweepResource& sweep, const SweepStatus& status);
  void forget_ended(const std::string& key, const SweepStatus& status);

  KubernetesApi& api_;
  WorkQueue& queue_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> sweeps_;
  std::map<std::string, std::string> owners_;  // by a job's key
  int listing_ = 0;
};

}  // namespace muster
