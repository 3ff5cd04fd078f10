#include "controller/operator/cluster_cache.h"

#include "backends/kubernetes/manifests.h"

namespace muster {
namespace {

std::string key_of_job(const Value& resource) {
  return resource.get("metadata").get("namespace").text + "/" + id_of_resource(resource);
}

std::string key_of_pod(const Value& pod) {
  const Value& metadata = pod.get("metadata");
  return metadata.get("namespace").text + "/" + metadata.get("labels").get(kJobLabel).text;
}

}  // namespace

class ClusterCache::JobMirror : public Mirror {
 public:
  explicit JobMirror(ClusterCache& cache) : cache_(cache) {}

  void begin_listing() override {
    const std::lock_guard lock(cache_.mutex_);
    ++cache_.job_listing_;
  }

  void put(Value& resource) override { cache_.store(resource, false); }

  void erase(const Value& resource) override {
    const std::lock_guard lock(cache_.mutex_);
    cache_.jobs_.erase(key_of_job(resource));
    cache_.on_change_(key_of_job(resource));
  }

  void end_listing() override {
    const std::lock_guard lock(cache_.mutex_);
    std::erase_if(cache_.jobs_, [&](const auto& entry) {
      const bool gone = entry.second.listing != cache_.job_listing_;
      if (gone) cache_.on_change_(entry.first);
      return gone;
    });
    cache_.jobs_listed_ = true;
  }

 private:
  ClusterCache& cache_;
};

class ClusterCache::PodMirror : public Mirror {
 public:
  explicit PodMirror(ClusterCache& cache) : cache_(cache) {}

  void begin_listing() override {
    const std::lock_guard lock(cache_.mutex_);
    ++cache_.pod_listing_;
  }

  void put(Value& pod) override {
    const PodState state = PodState::from(pod);
    const std::lock_guard lock(cache_.mutex_);
    cache_.pods_[key_of_pod(pod)][state.name] = {state, cache_.pod_listing_};
    cache_.on_change_(key_of_pod(pod));
  }

  void erase(const Value& pod) override {
    const std::string key = key_of_pod(pod);
    const std::lock_guard lock(cache_.mutex_);
    cache_.pods_[key].erase(pod.get("metadata").get("name").text);
    if (cache_.pods_[key].empty()) cache_.pods_.erase(key);
    cache_.on_change_(key);
  }

  void end_listing() override {
    const std::lock_guard lock(cache_.mutex_);
    for (auto& [key, pods] : cache_.pods_) {
      const auto gone = [&](const auto& entry) {
        return entry.second.listing != cache_.pod_listing_;
      };
      if (std::erase_if(pods, gone) > 0) cache_.on_change_(key);
    }
    std::erase_if(cache_.pods_, [](const auto& entry) { return entry.second.empty(); });
    cache_.pods_listed_ = true;
  }

 private:
  ClusterCache& cache_;
};

ClusterCache::ClusterCache(OnChange on_change, OnChange on_written)
    : on_change_(std::move(on_change)),
      on_written_(std::move(on_written)),
      job_mirror_(std::make_unique<JobMirror>(*this)),
      pod_mirror_(std::make_unique<PodMirror>(*this)) {}

ClusterCache::~ClusterCache() = default;

Mirror& ClusterCache::job_mirror() { return *job_mirror_; }

Mirror& ClusterCache::pod_mirror() { return *pod_mirror_; }

void ClusterCache::store(Value& resource, bool only_if_known) {
  Value& metadata = resource["metadata"];
  metadata.erase("managedFields");
  metadata["annotations"].erase(kLastApplied);
  const std::string key = key_of_job(resource);
  const std::int64_t version = parse_integer(metadata.get("resourceVersion").text).value_or(0);
  const std::lock_guard lock(mutex_);
  if (only_if_known && !jobs_.contains(key)) return;
  Job& job = jobs_[key];
  // The watch may still be delivering what came before our own write. A listing is believed even
  // so, since versions go backwards when etcd is restored.
  const bool relisted = !only_if_known && std::exchange(job.listing, job_listing_) != job_listing_;
  if (version <= job.version && version > 0 && !relisted) return;
  job.json = write_json(resource);
  job.json.shrink_to_fit();
  job.version = version;
  job.phase = resource.get("status").get("phase").text;
  if (const OnChange& tell = only_if_known ? on_written_ : on_change_) tell(key);
}

void ClusterCache::note_written(Value resource) { store(resource, true); }

bool ClusterCache::is_complete() const {
  const std::lock_guard lock(mutex_);
  return jobs_listed_ && pods_listed_;
}

Strings ClusterCache::keys() const {
  const std::lock_guard lock(mutex_);
  Strings all;
  for (const auto& [key, job] : jobs_) all.push_back(key);
  return all;
}

Strings ClusterCache::keys_of_orphans() const {
  const std::lock_guard lock(mutex_);
  Strings found;
  for (const auto& [key, pods] : pods_) {
    if (!jobs_.contains(key)) found.push_back(key);
  }
  return found;
}

Strings ClusterCache::keys_of(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  Strings found;
  // One look-up in each namespace. "0" is the character after "/".
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    const std::string name_space = next->first.substr(0, next->first.find('/'));
    if (std::string key = formatted("{}/{}", name_space, id); jobs_.contains(key))
      found.push_back(std::move(key));
    next = jobs_.lower_bound(name_space + "0");
  }
  return found;
}

std::optional<JobResource> ClusterCache::job(const std::string& key) const {
  std::unique_lock lock(mutex_);
  const auto found = jobs_.find(key);
  if (found == jobs_.end()) return std::nullopt;
  const std::string json = found->second.json;
  lock.unlock();
  return JobResource::from(parse_json(json));
}

std::vector<PodState> ClusterCache::pods(const std::string& key) const {
  const std::lock_guard lock(mutex_);
  std::vector<PodState> states;
  if (const auto found = pods_.find(key); found != pods_.end()) {
    for (const auto& [name, pod] : found->second) states.push_back(pod.state);
  }
  return states;
}

std::map<std::string, std::int64_t> ClusterCache::count_by_phase() const {
  std::map<std::string, std::int64_t> counts;
  for (const auto& phase : names_of(Phase{})) counts[phase] = 0;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, job] : jobs_)
    ++counts[counts.contains(job.phase) ? job.phase : name_of(Phase::Pending)];
  return counts;
}

}  // namespace muster
