#include "backends/kubernetes/manifests.h"
#include "cli/job_service.h"
#include "controller/masking.h"
#include "controller/operator/pod_logs.h"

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
  if (!spec.kubernetes) spec.kubernetes.emplace();
  Value& containers = spec.kubernetes->pod_template["spec"]["containers"];
  if (spec.kubernetes->worker().is(Value::Kind::Null)) {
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
    const Environment here = current_environment();
    Problems problems = missing_variables(job.spec, here);
    if (const std::string& own = job.metadata.name_space; !own.empty()) {
      if (chosen_.value_or(own) != own)
        problems.push_back({"metadata.namespace", "--namespace names another", "keep one of them"});
      name_space_ = own;
    }
    for (auto& problem : masks_in(job.spec)) problems.push_back(std::move(problem));
    loaded.refuse_if(std::move(problems));
    const std::string secret = new_job_id(job.metadata.name) + "-env";
    if (!job.spec.pass_env.empty()) refer_to_secret(secret, job.spec);
    const JobResource created = JobResource::from(create(std::move(job)));
    // Its pods wait for the Secret. Made second, it is owned from the start and never left behind.
    if (!created.job.spec.pass_env.empty()) create_secret(secret, created, here);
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
    if (is_final(job.status().phase) ||
        lookup(job.job.metadata.annotations, kCancelAnnotation) == "force")
      return masked(job.job);
    Value change;
    change["metadata"]["uid"] = job.uid;
    change["metadata"]["annotations"][kCancelAnnotation] = force ? "force" : "true";
    api_->patch(kJobs.path(name_space_, job.name()), change);
    return masked(job.job);
  }

  void logs(const std::string& reference, const LogQuery& query, const LogSink& sink) override {
    const JobResource job = find(reference);
    PodLogs reader(api_, job, query, [this, id = job.status().id] {
      PodLogs::Look look{{}, is_final(find(id).status().phase)};
      api_->list(kPods.path(name_space_), {{"labelSelector", formatted("{}={}", kJobLabel, id)}},
                 [&](const Value& pod) { look.pods.push_back(PodState::from(pod)); });
      return look;
    });
    while (const auto lines = reader.next()) lines->empty() ? sleep_for(20ms) : sink.lines(*lines);
  }

 private:
  // Unlike `kubectl apply`, each submission is a new job, so it may need a name of its own.
  Value create(TrainingJob job) {
    try {
      for (const std::string name = job.metadata.name;; job.metadata.name = new_job_id(name)) {
        if (auto created = api_->create(kJobs.path(name_space_), encode(job)))
          return std::move(*created);
        job.metadata.labels[kNameLabel] = name;
      }
    } catch (const ApiError& error) {
      throw explained(error);
    }
  }

  void create_secret(const std::string& name, const JobResource& job, const Environment& values) {
    Value secret = Value::map({{"metadata", Value::map({{"name", name}})}});
    for (const auto& variable : job.job.spec.pass_env)
      secret["stringData"][variable] = values.at(variable);
    job.own(secret);
    secret["metadata"]["ownerReferences"].items[0].erase(
        "blockOwnerDeletion");  // which needs more rights
    try {
      api_->create(kSecrets.path(name_space_), secret);
    } catch (const Error&) {
      api_->remove(kJobs.path(name_space_, job.name()));
      throw;
    }
  }

  static Error explained(const ApiError& error) {
    if (error.code() != 404 || contains(error.what(), "namespaces \"")) return error;
    return {Fault::Usage, "this cluster has no TrainingJobs",
            "install the operator: helm install muster charts/muster"};
  }

  std::vector<JobResource> resources() {
    std::vector<JobResource> all;
    try {
      api_->list(kJobs.path(name_space_), {},
                 [&](const Value& resource) { all.push_back(JobResource::from(resource)); });
    } catch (const ApiError& error) {
      throw explained(error);
    }
    return all;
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
};

}  // namespace

std::unique_ptr<JobService> make_kubernetes_service(const ClusterChoice& cluster) {
  return std::make_unique<KubernetesService>(cluster.access(), cluster.name_space());
}

}  // namespace muster
