// The cluster as the watches last showed it.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "backends/kubernetes/custom_resource.h"
#include "backends/kubernetes/pod_state.h"
#include "controller/operator/informer.h"

namespace muster {

// A job's key is "NAMESPACE/ID", by which its pods name it. A sweep's is "NAMESPACE/NAME", by which
// its trials do.
std::string key_of(const std::string& name_space, const std::string& id_or_name);
std::string namespace_in(const std::string& key);

struct CacheChange {
  std::string key;
  std::string sweep_key = {};  // if it is a trial's job
  // The watch's echo of our own write is no change.
  bool is_own_write = false;
};
// It is called with the mirror locked.
using OnChange = std::function<void(const CacheChange&)>;

// The jobs, or the sweeps.
class ResourceMirror : public Mirror {
 public:
  ResourceMirror(DocumentKind kind, OnChange on_change)
      : kind_(kind), on_change_(std::move(on_change)) {}

  void put(Value& resource) override { store(resource, false); }
  void erase(const Value& resource) override;
  // The operator's own write, so that its next look is not at the status before.
  void note_written(Value resource) { store(resource, true); }

  [[nodiscard]] std::optional<Value> get(const std::string& key) const;
  [[nodiscard]] Strings keys() const;
  // Without those that had ended by then.
  [[nodiscard]] Strings keys_live_since(Timestamp time) const;
  [[nodiscard]] std::map<std::string, std::int64_t> count_by_phase() const;
  // These three are for jobs. The second looks in every namespace.
  [[nodiscard]] Strings keys_with_exclusions(const std::string& name_space) const;
  [[nodiscard]] Strings keys_of(const std::string& id) const;
  [[nodiscard]] std::optional<Value> named(const std::string& name_space,
                                           const std::string& name) const;

 private:
  struct Entry {
    std::string json;  // a tenth of the size of the tree
    std::int64_t version = 0;
    std::string name, phase, sweep_key;
    std::optional<Timestamp> ended_at;
    int listing = 0;
  };

  [[nodiscard]] std::string key_of_resource(const Value& resource) const;
  void store(Value& resource, bool is_own_write);
  void drop_unlisted() override;

  DocumentKind kind_;
  OnChange on_change_;
  std::map<std::string, Entry> entries_;
  std::set<std::string> with_exclusions_;
};

// Jobs' pods, by their jobs' keys.
class PodMirror : public Mirror {
 public:
  explicit PodMirror(OnChange on_change) : on_change_(std::move(on_change)) {}

  void put(Value& pod) override;
  void erase(const Value& pod) override;

  [[nodiscard]] std::vector<PodState> of(const std::string& key) const;
  [[nodiscard]] Strings keys() const;

 private:
  struct Entry {
    PodState state;
    int listing = 0;
  };

  void drop_unlisted() override;

  OnChange on_change_;
  std::map<std::string, std::map<std::string, Entry>> pods_;
};

struct ClusterCache {
  ResourceMirror jobs, sweeps;
  PodMirror pods;

  // A change to a pod is one to its job.
  ClusterCache(const OnChange& on_job_change, const OnChange& on_sweep_change)
      : jobs(DocumentKind::Job, on_job_change),
        sweeps(DocumentKind::Sweep, on_sweep_change),
        pods(on_job_change) {}

  [[nodiscard]] bool is_complete() const { return jobs.was_listed() && pods.was_listed(); }
  [[nodiscard]] std::optional<JobResource> job(const std::string& key) const {
    return std::optional<JobResource>(jobs.get(key));
  }
  // What the namespace's jobs have found.
  [[nodiscard]] std::vector<ExcludedNode> bad_nodes(const std::string& name_space) const;
};

}  // namespace muster
