#pragma once

#include <map>
#include <mutex>

#include "backends/kubernetes/manifests.h"
#include "controller/operator/cluster_cache.h"
#include "controller/operator/decision.h"
#include "controller/operator/job_metrics.h"

namespace muster {

// Carries out decide() against the API server, and holds what leaders report until then.
class JobReconciler {
 public:
  JobReconciler(KubernetesApi& api, ClusterCache& cache, PodSettings pods, std::string report_to,
                std::string key, Value default_template = {})
      : api_(api),
        cache_(cache),
        pods_(std::move(pods)),
        report_to_(std::move(report_to)),
        key_(std::move(key)),
        default_template_(std::move(default_template)) {}

  // Returns when to look again, if nothing changes before. Throws if it should be tried again.
  std::optional<Timestamp> reconcile(const std::string& key);

  // Derived from the operator's key, so that the operator needs no right to read Secrets.
  [[nodiscard]] std::string token_of(const JobResource& job) const;
  // Throws ErrorKind::Conflict if it is older than what is known.
  void receive(const std::string& key, const JobResource& job, LaunchReport report);
  std::optional<LaunchReport> last_report(const std::string& key);
  std::optional<double> step_seconds(const std::string& key);

 private:
  struct Memory {
    std::optional<LaunchReport> report;
    std::optional<Timestamp> heard_at;
    Timestamp written_at;
    bool is_refused = false;  // its pods, when they were last tried
    StepTimer steps;
  };

  void let_go_of_pods(const std::string& key);
  // With the administrator's defaults.
  [[nodiscard]] JobSpec spec_of(const JobResource& job) const;
  // Returns when to ask Kueue again: its Workloads are not watched, for a cluster may have none.
  std::optional<Timestamp> explain_queue(JobSnapshot& snapshot);
  void delete_pod_group_if_over(const JobResource& job, const JobStatus& next);
  // Returns whether they should be tried again.
  bool create_pods(const JobResource& job, Decision& decision);
  void record_event(const JobResource& job, const Event& event);
  void create_notifier(const JobResource& job, const JobStatus& status);
  void write_status(const std::string& key, const JobResource& job, Decision& decision);
  void note_refusal(const std::string& key, const JobResource& job,
                    const std::optional<std::string>& message);
  void clear_up(const JobResource& job, const Decision& decision);

  KubernetesApi& api_;
  ClusterCache& cache_;
  PodSettings pods_;
  std::string report_to_;
  std::string key_;
  Value default_template_;
  Timestamp started_at_ = wall_clock();
  std::mutex mutex_;
  std::map<std::string, Memory> memories_;
};

}  // namespace muster
