#include "backends/kubernetes/manifests.h"
#include "backends/kubernetes/storage.h"
#include "backends/kubernetes/sweep_resource.h"
#include "cli/job_service.h"
#include "common/sequences.h"
#include "controller/home/masking.h"
#include "controller/operator/pod_logs.h"
#include "controller/sweeps/sweep_logs.h"
#include "jobspec/validate/validation.h"

namespace muster {
namespace {

constexpr Duration kAskAtMostEvery = 250ms;

// The values go in a Secret, and the job only refers to it.
void refer_to_secret(const std::string& secret, JobSpec& spec) {
  Value variables = Value::list();
  for (const auto& name : spec.pass_env) {
    const Value source =
        Value::map({{"secretKeyRef", Value::map({{"name", secret}, {"key", name}})}});
    variables.items.push_back(Value::map({{"name", name}, {"valueFrom", source}}));
  }
  auto& given = spec.sections.edit<KubernetesSpec>();
  Value& containers = given.pod_template["spec"]["containers"];
  if (given.worker().is(Value::Kind::Null)) {
    containers.kind = Value::Kind::List;
    containers.items.push_back(Value::map({{"name", kWorkerContainer}}));
  }
  for (Value& container : containers.items) {
    if (container.get("name").text == kWorkerContainer) merge_into(container["env"], variables);
  }
}

class KubernetesService : public JobService {
 public:
  KubernetesService(ClusterAccess access, const std::optional<std::string>& name_space)
      : api_(std::make_shared<KubernetesApi>(std::move(access))),
        chosen_(name_space),
        name_space_(name_space.value_or(api_->access().name_space)) {}

  TrainingJob submit(const LoadedJob& loaded, const std::optional<Foreground>& /*foreground*/,
                     const std::string& /*report_to*/) override {
    TrainingJob job = loaded.job;
    loaded.refuse_if(settle_namespace(job.metadata));
    loaded.refuse_if(problems_of(job.spec));
    const auto created = create<JobResource>(kJobs, job, job.spec);
    remember(created);
    return masked(created.job);
  }

  TrainingJob get(const std::string& reference) override { return masked(find(reference).job); }

  std::vector<TrainingJob> list() override {
    std::vector<TrainingJob> jobs;
    for (auto& resource : resources()) jobs.push_back(masked(std::move(resource.job)));
    sort_newest_first(jobs);
    return jobs;
  }

  TrainingJob cancel(const std::string& reference, bool force) override {
    const JobResource job = find(reference);
    if (!is_final(job.status().phase)) request_cancel(kJobs, job.job.metadata, job.uid, force);
    return masked(job.job);
  }

  void logs(const std::string& reference, const LogQuery& query, const LogSink& sink) override {
    const SweepLogs::Source next = logs_of(
        find(reference), query, [this](const JobResource& job) { return find(job.status().id); });
    while (const auto lines = next()) lines->empty() ? sleep_for(20ms) : sink.lines(*lines);
  }

  void metrics(const std::string& id,
               const std::function<void(const MetricReport&)>& each) override {
    const JobResource job = find(id);
    for (const MetricReport& report : job.status().history) each(report);
  }

  Sweep submit_sweep(const LoadedSweep& loaded,
                     const std::optional<Foreground>& /*foreground*/) override {
    Sweep sweep = loaded.sweep;
    loaded.refuse_if(settle_namespace(sweep.metadata));
    loaded.refuse_if(within_job(problems_of(sweep.spec.job)));
    return masked(create<SweepResource>(kSweeps, sweep, sweep.spec.job).sweep);
  }

  Sweep get_sweep(const std::string& reference) override {
    return masked(find_sweep(reference).sweep);
  }

  std::vector<Sweep> list_sweeps() override {
    std::vector<Sweep> sweeps;
    try {
      for (auto& resource : resources<SweepResource>(kSweeps))
        sweeps.push_back(masked(std::move(resource.sweep)));
    } catch (const Error& error) {
      // An older chart has none, and a role may be for jobs alone.
      if (error.kind() == ErrorKind::Unavailable || error.kind() == ErrorKind::System) throw;
    }
    sort_newest_first(sweeps);
    return sweeps;
  }

  Sweep cancel_sweep(const std::string& id, bool force) override {
    const SweepResource found = find_sweep(id);
    if (!is_final(found.status().phase))
      request_cancel(kSweeps, found.sweep.metadata, found.uid, force);
    return masked(found.sweep);
  }

  // The operator needs no telling.
  Sweep resume_sweep(const std::string& id,
                     const std::optional<Foreground>& /*foreground*/) override {
    return get_sweep(id);
  }

  void sweep_logs(const std::string& id, const LogQuery& query, const LogSink& sink) override {
    const auto by_name = [this](const std::string& name) {
      const auto resource = api_->get(kJobs.path(name_space_, name));
      if (!resource) throw Error(ErrorKind::NotFound, name + " has been deleted");
      return JobResource::from(*resource);
    };
    SweepLogs reader(
        query.follow, [&] { return find_sweep(id).status(); },
        [&](const std::string& name) {
          return logs_of(by_name(name), query,
                         [&](const JobResource& job) { return by_name(job.name()); });
        });
    pour([&] { return reader.next(); }, sink);
  }

 private:
  Problems settle_namespace(const Metadata& metadata) {
    const std::string& own = metadata.name_space;
    if (own.empty()) return {};
    if (chosen_.value_or(own) != own)
      return {{"metadata.namespace", "--namespace names another", "keep one of them"}};
    name_space_ = own;
    return {};
  }

  // The operator refuses these too, and has the last word where we may not look.
  Problems problems_of_storage(const JobSpec& spec) {
    try {
      const std::string id = new_job_id("job");
      const StorageFacts facts = look_at_storage(*api_, name_space_, spec, id);
      if (!facts.classes_are_hidden) return plan_storage(spec, id, facts).problems;
    } catch (const ApiError& error) {
      if (error.code() != 403) throw;
    }
    return {};
  }

  Problems problems_of(const JobSpec& spec) {
    Problems problems = missing_variables(spec, current_environment());
    append(problems, masks_in(spec));
    if (problems.empty()) problems = problems_of_storage(spec);
    return problems;
  }

  // `spec` is the job's within `document`.
  template <class Created, class Document>
  Created create(const Resource& kind, Document& document, JobSpec& spec) {
    const std::string name = document.metadata.name, secret = new_job_id(name) + "-env";
    if (!spec.pass_env.empty()) refer_to_secret(secret, spec);
    std::optional<Value> resource;
    try {
      // Unlike `kubectl apply`, each submission is a new one, so it may need a name of its own.
      while (!(resource = api_->create(kind.path(name_space_), encode(document)))) {
        document.metadata.labels[kNameLabel] = name;
        document.metadata.name = new_job_id(name);
      }
    } catch (const ApiError& error) {
      throw explained(error, kind);
    }
    Created created = Created::from(*resource);
    // Its pods wait for the Secret. Made second, it is owned from the start and never left behind.
    if (!spec.pass_env.empty()) create_secret(secret, spec.pass_env, kind, created);
    return created;
  }

  template <class Owner>
  void create_secret(const std::string& name, const Strings& variables, const Resource& kind,
                     const Owner& owner) {
    Value secret = Value::map({{"metadata", Value::map({{"name", name}})}});
    const Environment values = current_environment();
    for (const auto& variable : variables) secret["stringData"][variable] = values.at(variable);
    owner.own(secret);
    // That needs more rights.
    secret["metadata"]["ownerReferences"].items[0].erase("blockOwnerDeletion");
    try {
      api_->create(kSecrets.path(name_space_), secret);
    } catch (const Error&) {
      api_->remove(kind.path(name_space_, owner.name()));
      throw;
    }
  }

  void request_cancel(const Resource& kind, const Metadata& metadata, const std::string& uid,
                      bool force) {
    if (lookup(metadata.annotations, kCancelAnnotation) == "force") return;
    Value change;
    change["metadata"]["uid"] = uid;
    change["metadata"]["annotations"][kCancelAnnotation] = force ? "force" : "true";
    api_->patch(kind.path(name_space_, metadata.name), change);
  }

  SweepLogs::Source logs_of(const JobResource& job, const LogQuery& query,
                            const std::function<JobResource(const JobResource&)>& refreshed) {
    auto reader = std::make_shared<PodLogs>(api_, job, query, [this, job, refreshed] {
      PodLogs::Look look{{}, is_final(refreshed(job).status().phase)};
      api_->list(kPods.path(name_space_),
                 {{"labelSelector", formatted("{}={}", kJobLabel, job.status().id)}},
                 [&](const Value& pod) { look.pods.push_back(PodState::from(pod)); });
      return look;
    });
    return [reader] { return reader->next(); };
  }

  static Error explained(const ApiError& error, const Resource& kind) {
    if (error.code() != 404 || contains(error.what(), "namespaces \"")) return error;
    if (std::string_view(kind.plural) == kSweeps.plural)
      return {ErrorKind::Usage, "this cluster has no Sweeps",
              "install or upgrade the operator: helm upgrade --install muster charts/muster"};
    return {ErrorKind::Usage, "this cluster has no TrainingJobs",
            "install the operator: helm install muster charts/muster"};
  }

  template <class Found = JobResource>
  std::vector<Found> resources(const Resource& kind = kJobs) {
    std::vector<Found> all;
    try {
      api_->list(kind.path(name_space_), {},
                 [&](const Value& resource) { all.push_back(Found::from(resource)); });
    } catch (const ApiError& error) {
      throw explained(error, kind);
    }
    return all;
  }

  // One that is being watched is asked for at a polite rate.
  SweepResource find_sweep(const std::string& reference) {
    const std::lock_guard lock(sweep_mutex_);
    if (!known_sweep_ || known_sweep_->status().id != reference ||
        now() >= sweep_known_at_ + 2 * kAskAtMostEvery) {
      known_sweep_ = resolve_among(resources<SweepResource>(kSweeps), reference);
      sweep_known_at_ = now();
    }
    return *known_sweep_;
  }

  void remember(const JobResource& job) {
    const std::lock_guard lock(mutex_);
    known_ = job;
    known_at_ = now();
  }

  // A job that is being watched is asked for by its name, and at a polite rate.
  JobResource find(const std::string& reference) {
    std::unique_lock lock(mutex_);
    const bool watched = known_ && known_->status().id == reference;
    if (watched && now() < known_at_ + kAskAtMostEvery) return *known_;
    const std::string name = watched ? known_->name() : "";
    lock.unlock();
    std::vector<JobResource> candidates;
    if (!watched) {
      candidates = resources();
    } else if (const auto resource = api_->get(kJobs.path(name_space_, name))) {
      candidates.push_back(JobResource::from(*resource));
    }
    JobResource found = resolve_among(std::move(candidates), reference);
    remember(found);
    return found;
  }

  std::shared_ptr<KubernetesApi> api_;
  std::optional<std::string> chosen_;
  std::string name_space_;
  std::mutex mutex_;
  std::optional<JobResource> known_;
  Instant known_at_;
  std::mutex sweep_mutex_;
  std::optional<SweepResource> known_sweep_;
  Instant sweep_known_at_;
};

}  // namespace

std::unique_ptr<JobService> make_kubernetes_service(const ClusterChoice& cluster) {
  return std::make_unique<KubernetesService>(cluster.access(), cluster.name_space());
}

}  // namespace muster
