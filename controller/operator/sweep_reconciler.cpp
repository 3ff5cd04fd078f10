#include "controller/operator/sweep_reconciler.h"

#include <algorithm>

#include "common/doc/codec.h"
#include "controller/home/masking.h"
#include "controller/operator/holds.h"
#include "jobspec/plan/search_space.h"

namespace muster {
namespace {

std::string key_of(const Value& resource) {
  return resource.get("metadata").get("namespace").text + "/" +
         resource.get("metadata").get("name").text;
}

void refuse(SweepStatus& status, const Problems& problems) {
  status.verdict = refusal_of("sweep", problems);
  status.enter(Phase::Failed, status.verdict->message, wall_clock());
}

}  // namespace

void SweepReconciler::begin_listing() {
  const std::lock_guard lock(mutex_);
  ++listing_;
}

void SweepReconciler::put(Value& resource) { store(resource, false); }

void SweepReconciler::erase(const Value& resource) {
  const std::lock_guard lock(mutex_);
  sweeps_.erase(key_of(resource));
  std::erase_if(owners_, [&](const auto& it) { return it.second == key_of(resource); });
}

void SweepReconciler::end_listing() {
  const std::lock_guard lock(mutex_);
  std::erase_if(sweeps_, [&](const auto& it) { return it.second.listing != listing_; });
  std::erase_if(owners_, [&](const auto& it) { return !sweeps_.contains(it.second); });
}

void SweepReconciler::store(Value& resource, bool is_own_write) {
  resource["metadata"].erase("managedFields");
  const std::string key = key_of(resource);
  const std::int64_t version =
      parse_integer(resource.get("metadata").get("resourceVersion").text).value_or(0);
  const std::lock_guard lock(mutex_);
  if (is_own_write && !sweeps_.contains(key)) return;
  Entry& entry = sweeps_[key];
  // The watch may still be delivering what came before our own write.
  const bool relisted = !is_own_write && std::exchange(entry.listing, listing_) != listing_;
  if (version <= entry.version && !relisted) return;
  entry.json = write_json(resource);
  entry.version = version;
  if (!is_own_write) queue_.add(key);
}

Strings SweepReconciler::keys() const {
  const std::lock_guard lock(mutex_);
  Strings all;
  for (const auto& [key, entry] : sweeps_) all.push_back(key);
  return all;
}

std::optional<SweepResource> SweepReconciler::sweep(const std::string& key) const {
  std::unique_lock lock(mutex_);
  const auto found = sweeps_.find(key);
  if (found == sweeps_.end()) return std::nullopt;
  const std::string json = found->second.json;
  lock.unlock();
  return SweepResource::from(parse_json(json));
}

void SweepReconciler::on_job_change(const std::string& job_key) {
  const std::lock_guard lock(mutex_);
  if (const auto found = owners_.find(job_key); found != owners_.end()) queue_.add(found->second);
}

// It is looked at once more, for what changed before it was watched.
void SweepReconciler::watch_job(const std::string& key, const JobResource& job) {
  const std::string job_key = job.name_space() + "/" + job.status().id;
  const std::lock_guard lock(mutex_);
  if (!sweeps_.contains(key)) return;
  sweeps_[key].job_keys[job.name()] = job_key;
  if (owners_.emplace(job_key, key).second) queue_.add(key);
}

// The watch may not have shown a new job yet, and that must not count as its deletion.
std::optional<JobResource> SweepReconciler::job_of(const std::string& key,
                                                   const SweepResource& owner, const Trial& trial,
                                                   const ClusterCache& jobs) {
  std::unique_lock lock(mutex_);
  const auto entry = sweeps_.find(key);
  const auto job_key =
      entry != sweeps_.end() ? lookup(entry->second.job_keys, trial.id) : std::nullopt;
  lock.unlock();
  if (auto cached = job_key ? jobs.job(*job_key) : std::nullopt) return cached;
  const auto resource = api_.get(kJobs.path(owner.name_space(), trial.id));
  if (!resource) return std::nullopt;
  JobResource job = JobResource::from(*resource);
  watch_job(key, job);
  return job;
}

std::optional<Timestamp> SweepReconciler::reconcile(const std::string& key,
                                                    const ClusterCache& jobs) {
  const auto found = sweep(key);
  // Its jobs go with it.
  if (!found || found->being_deleted || is_final(found->status().phase)) return std::nullopt;
  const SweepSpec& spec = found->sweep.spec;
  SweepStatus status = found->status();
  if (!found->problems.empty()) {
    refuse(status, found->problems);
    write_status(*found, status);
    return std::nullopt;
  }
  const auto how = lookup(found->sweep.metadata.annotations, kCancelAnnotation);
  SweepSnapshot snapshot{
      .spec = spec, .room = spec.search.parallel.value_or(1), .cancelled = how.has_value()};
  std::map<int, std::string> asked, held;
  for (const Trial& trial : status.trials) {
    if (trial.has_ended()) continue;
    TrialNews& news = snapshot.news[trial.number];
    if (const auto job = job_of(key, *found, trial, jobs)) {
      news.job = masked(job->job).status;
      if (job->held) held[trial.number] = trial.id;
      asked[trial.number] = lookup(job->job.metadata.annotations, kCancelAnnotation).value_or("");
      continue;
    }
    const std::lock_guard lock(mutex_);
    if (sweeps_.contains(key) && sweeps_[key].refusals.contains(trial.id))
      news = sweeps_[key].refusals[trial.id];
  }
  const Steering steering = steer(snapshot, status, wall_clock());
  if (steering.has_changed) {
    write_status(*found, status);
  } else if (!steering.start.empty()) {
    confirm_version(api_, kSweeps.path(found->name_space(), found->name()),
                    found->resource_version);
  }
  forget_ended(key, status);
  for (const auto& [number, name] : held) {
    if (const Trial& trial = status.trials[number - 1]; trial.has_ended() || trial.id != name)
      release(api_, kJobs.path(found->name_space(), name));
  }
  const std::string request = how == "force" ? "force" : "true";
  for (const int number : steering.stop) {
    if (asked[number] == request || asked[number] == "force") continue;
    Value change;
    change["metadata"]["annotations"][kCancelAnnotation] = request;
    api_.patch(kJobs.path(found->name_space(), status.trials[number - 1].id), change);
  }
  for (const int number : steering.start) start(key, *found, status.trials[number - 1]);
  return steering.look_again;
}

void SweepReconciler::start(const std::string& key, const SweepResource& owner,
                            const Trial& trial) {
  TrainingJob job = job_of_trial(owner.sweep, owner.status().id, trial);
  job.metadata.labels.erase(kNameLabel);
  Value resource = encode(job);
  owner.own(resource);
  hold(resource);
  try {
    const auto created = api_.create(kJobs.path(owner.name_space()), resource);
    created ? watch_job(key, JobResource::from(*created)) : queue_.add(key, now() + 100ms);
  } catch (const ApiError& error) {
    // Anything else, such as a quota, may pass.
    if (error.code() != 422 && error.code() != 400) throw;
    const std::lock_guard lock(mutex_);
    if (sweeps_.contains(key)) sweeps_[key].refusals[trial.id] = refused_trial(error);
    queue_.add(key);
  }
}

// With the version, a decision that was made on an old sweep is refused.
void SweepReconciler::write_status(const SweepResource& sweep, const SweepStatus& status) {
  Value written = api_.replace(kSweeps.path(sweep.name_space(), sweep.name()) + "/status",
                               status_update(name_of(sweep.sweep.kind), sweep.name(),
                                             sweep.resource_version, encode(status)));
  store(written, true);
  if (is_final(status.phase))
    log_line(formatted("{}/{}: {}: {}", sweep.name_space(), sweep.name(), name_of(status.phase),
                       status.message));
}

void SweepReconciler::forget_ended(const std::string& key, const SweepStatus& status) {
  const std::lock_guard lock(mutex_);
  const auto entry = sweeps_.find(key);
  if (entry == sweeps_.end()) return;
  const auto is_over = [&](const auto& it) {
    return std::ranges::none_of(status.trials, [&](const Trial& trial) {
      return trial.id == it.first && !trial.has_ended();
    });
  };
  std::erase_if(entry->second.refusals, is_over);
  std::erase_if(entry->second.job_keys,
                [&](const auto& it) { return is_over(it) && (owners_.erase(it.second), true); });
}

}  // namespace muster
