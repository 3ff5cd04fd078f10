#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "backends/kubernetes/job_resource.h"
#include "backends/kubernetes/pod_state.h"
#include "controller/operator/informer.h"

namespace muster {

// Jobs and their pods as the watches last showed them, by key: "NAMESPACE/ID".
class ClusterCache {
 public:
  using OnChange = std::function<void(const std::string& key)>;
  // The watch's echo of our own write is no change, so `on_written` is told of that write instead.
  explicit ClusterCache(OnChange on_change, OnChange on_written = {});
  ~ClusterCache();

  Mirror& job_mirror();
  Mirror& pod_mirror();
  // Whether both have been listed once.
  [[nodiscard]] bool is_complete() const;

  [[nodiscard]] Strings keys() const;
  // Of pods whose job is gone.
  [[nodiscard]] Strings keys_of_orphans() const;
  // In any namespace.
  [[nodiscard]] Strings keys_of(const std::string& id) const;
  [[nodiscard]] std::optional<JobResource> job(const std::string& key) const;
  [[nodiscard]] std::vector<PodState> pods(const std::string& key) const;
  [[nodiscard]] std::map<std::string, std::int64_t> count_by_phase() const;
  // The operator's own write, so that its next look is not at the status before.
  void note_written(Value resource);

 private:
  struct Job {
    std::string json;  // a tenth of the size of the tree
    std::int64_t version = 0;
    std::string phase;
    int listing = 0;
  };
  struct Pod {
    PodState state;
    int listing = 0;
  };
  class JobMirror;
  class PodMirror;

  void store(Value& resource, bool only_if_known);

  OnChange on_change_, on_written_;
  mutable std::mutex mutex_;
  std::map<std::string, Job> jobs_;
  std::map<std::string, std::map<std::string, Pod>> pods_;
  int job_listing_ = 0, pod_listing_ = 0;
  bool jobs_listed_ = false, pods_listed_ = false;
  std::unique_ptr<Mirror> job_mirror_, pod_mirror_;
};

}  // namespace muster
