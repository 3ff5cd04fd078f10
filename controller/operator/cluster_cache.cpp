#include "controller/operator/cluster_cache.h"

#include "backends/kubernetes/manifests.h"
#include "jobspec/plan/secrets.h"

namespace muster {
namespace {

std::string key_of_pod(const Value& pod) {
  const Value& metadata = pod.get("metadata");
  return key_of(metadata.get("namespace").text, metadata.get("labels").get(kJobLabel).text);
}

template <class Map>
Strings keys_in(const Map& map) {
  Strings keys;
  for (const auto& [key, value] : map) keys.push_back(key);
  return keys;
}

}  // namespace

std::string key_of(const std::string& name_space, const std::string& id_or_name) {
  return name_space + "/" + id_or_name;
}

std::string namespace_in(const std::string& key) { return key.substr(0, key.find('/')); }

std::string ResourceMirror::key_of_resource(const Value& resource) const {
  const Value& metadata = resource.get("metadata");
  return key_of(metadata.get("namespace").text,
                kind_ == DocumentKind::Job ? id_of_resource(resource) : metadata.get("name").text);
}

void ResourceMirror::store(Value& resource, bool is_own_write) {
  resource["metadata"].erase("managedFields");
  resource["metadata"]["annotations"].erase(kLastApplied);
  const CustomResource head(kind_, resource);
  const std::string key = key_of_resource(resource);
  const std::int64_t version = parse_integer(head.resource_version).value_or(0);
  const std::lock_guard lock(mutex_);
  if (is_own_write && !entries_.contains(key)) return;
  Entry& entry = entries_[key];
  // The watch may still be delivering what came before our own write. A listing is believed even
  // so, since versions go backwards when etcd is restored.
  const bool relisted = !is_own_write && std::exchange(entry.listing, listing_) != listing_;
  if (version <= entry.version && version > 0 && !relisted) return;
  entry.json = write_json(resource);
  entry.json.shrink_to_fit();
  entry.version = version;
  entry.name = head.name;
  entry.phase = resource.get("status").get("phase").text;
  entry.ended_at = parse_timestamp(resource.get("status").get("completionTime").text);
  if (!resource.get("status").get("excludedNodes").items.empty()) with_exclusions_.insert(key);
  if (!head.owning_sweep.empty()) entry.sweep_key = key_of(head.name_space, head.owning_sweep);
  on_change_({key, entry.sweep_key, is_own_write});
}

void ResourceMirror::erase(const Value& resource) {
  const std::string key = key_of_resource(resource);
  const std::lock_guard lock(mutex_);
  const auto erased = entries_.extract(key);
  with_exclusions_.erase(key);
  on_change_({key, erased ? erased.mapped().sweep_key : ""});
}

void ResourceMirror::drop_unlisted() {
  std::erase_if(entries_, [&](const auto& it) {
    const bool gone = it.second.listing != listing_;
    if (gone) on_change_({it.first, it.second.sweep_key});
    return gone;
  });
}

std::optional<Value> ResourceMirror::get(const std::string& key) const {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return std::nullopt;
  const std::string json = found->second.json;
  lock.unlock();
  return parse_json(json);
}

Strings ResourceMirror::keys() const {
  const std::lock_guard lock(mutex_);
  return keys_in(entries_);
}

Strings ResourceMirror::keys_live_since(Timestamp time) const {
  const std::lock_guard lock(mutex_);
  Strings found;
  for (const auto& [key, it] : entries_) {
    if (!it.ended_at || *it.ended_at > time) found.push_back(key);
  }
  return found;
}

std::map<std::string, std::int64_t> ResourceMirror::count_by_phase() const {
  std::map<std::string, std::int64_t> counts;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, it] : entries_)
    ++counts[contains(names_of(Phase{}), it.phase) ? it.phase : name_of(Phase::Pending)];
  return counts;
}

Strings ResourceMirror::keys_with_exclusions(const std::string& name_space) const {
  const std::lock_guard lock(mutex_);
  return {with_exclusions_.lower_bound(name_space + "/"),
          with_exclusions_.lower_bound(name_space + "0")};
}

std::vector<ExcludedNode> ClusterCache::bad_nodes(const std::string& name_space) const {
  std::vector<ExcludedNode> nodes;
  for (const std::string& key : jobs.keys_with_exclusions(name_space)) {
    if (const auto found = job(key)) {
      for (const ExcludedNode& it : found->bad_nodes(wall_clock())) exclude(nodes, it);
    }
  }
  return nodes;
}

Strings ResourceMirror::keys_of(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  Strings found;
  // One look-up in each namespace. "0" is the character after "/".
  for (auto next = entries_.begin(); next != entries_.end();) {
    const std::string name_space = namespace_in(next->first);
    if (std::string key = key_of(name_space, id); entries_.contains(key))
      found.push_back(std::move(key));
    next = entries_.lower_bound(name_space + "0");
  }
  return found;
}

std::optional<Value> ResourceMirror::named(const std::string& name_space,
                                           const std::string& name) const {
  const std::string start = key_of(name_space, job_name_from(name) + "-");  // of its id
  std::unique_lock lock(mutex_);
  for (auto it = entries_.lower_bound(start); it != entries_.end() && it->first.starts_with(start);
       ++it) {
    if (it->second.name != name) continue;
    const std::string key = it->first;
    lock.unlock();
    return get(key);
  }
  return std::nullopt;
}

void PodMirror::put(Value& pod) {
  const PodState state = PodState::from(pod);
  const std::lock_guard lock(mutex_);
  pods_[key_of_pod(pod)][state.name] = {state, listing_};
  on_change_({key_of_pod(pod)});
}

void PodMirror::erase(const Value& pod) {
  const std::string key = key_of_pod(pod);
  const std::lock_guard lock(mutex_);
  pods_[key].erase(pod.get("metadata").get("name").text);
  if (pods_[key].empty()) pods_.erase(key);
  on_change_({key});
}

void PodMirror::drop_unlisted() {
  const auto is_gone = [&](const auto& it) { return it.second.listing != listing_; };
  for (auto& [key, pods] : pods_) {
    if (std::erase_if(pods, is_gone) > 0) on_change_({key});
  }
  std::erase_if(pods_, [](const auto& it) { return it.second.empty(); });
}

std::vector<PodState> PodMirror::of(const std::string& key) const {
  const std::lock_guard lock(mutex_);
  std::vector<PodState> states;
  if (const auto found = pods_.find(key); found != pods_.end()) {
    for (const auto& [name, pod] : found->second) states.push_back(pod.state);
  }
  return states;
}

Strings PodMirror::keys() const {
  const std::lock_guard lock(mutex_);
  return keys_in(pods_);
}

}  // namespace muster
