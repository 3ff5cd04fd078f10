#include "controller/operator/operator_api.h"

#include "backends/kubernetes/kubernetes_client.h"
#include "backends/kubernetes/log_keeping.h"
#include "controller/cluster_service.h"
#include "jobspec/api/summary.h"

namespace muster {
namespace {

Error forbidden(const Permission& permission) {
  return {ErrorKind::Forbidden,
          formatted("you may not {} {}{} in {}", permission.verb, permission.resource,
                    permission.subresource.empty() ? "" : "/" + permission.subresource,
                    permission.name_space.empty() ? "any namespace that has jobs"
                                                  : permission.name_space),
          "ask for the `view` role there"};
}

// The cluster from the operator's mirrors, as far as one caller may read it.
class CallersView : public KubernetesClient {
 public:
  CallersView(OperatorParts& parts, Callers& callers, const Call& call)
      : KubernetesClient(parts.api, std::nullopt),
        cache_(parts.cache),
        callers_(callers),
        token_(bearer_token(call.request)),
        only_(call.parameter<std::string>("namespace").value_or("")) {}

 private:
  [[nodiscard]] const ResourceMirror& mirror_of(DocumentKind kind) const {
    return kind == DocumentKind::Sweep ? cache_.sweeps : cache_.jobs;
  }

  // Those in namespaces where the caller may `verb` them. Throws if there is no such namespace.
  Strings visible_keys(DocumentKind kind, const char* verb) {
    const auto in = [&](const std::string& name_space) {
      return Permission{
          .verb = verb, .name_space = name_space, .resource = collection_of(kind).plural};
    };
    Strings keys = mirror_of(kind).keys();
    if (!only_.empty()) {
      require(in(only_));
      std::erase_if(keys, [&](const std::string& key) { return namespace_in(key) != only_; });
    } else if (!callers_.may(token_, in(""))) {
      std::erase_if(keys,
                    [&](const auto& key) { return !callers_.may(token_, in(namespace_in(key))); });
      if (keys.empty()) throw forbidden(in(""));
    }
    return keys;
  }

  void each_resource(DocumentKind kind, const std::optional<std::string>& reference,
                     const std::function<void(const Value&)>& take) override {
    // An id starts with its job's name, so most jobs need not be read.
    const std::string stem = reference && kind == DocumentKind::Job
                                 ? job_name_from(reference->substr(0, reference->rfind('-')))
                                 : "";
    for (const auto& key : visible_keys(kind, reference ? "get" : "list")) {
      if (!key.starts_with(key_of(namespace_in(key), stem))) continue;
      if (const auto object = mirror_of(kind).get(key)) take(*object);
    }
  }

  std::optional<Value> reread(const Found& known) override {
    const CustomResource& it = known.resource;
    return mirror_of(it.kind).get(
        key_of(it.name_space, it.kind == DocumentKind::Job ? known.document.id() : it.name));
  }

  PodLogs::Look look_at(const Found& job) override {
    const std::string key = key_of(job.resource.name_space, job.document.id());
    const auto current = cache_.job(key);
    return {cache_.pods.of(key), current ? current->job.status : std::nullopt};
  }

  void require(const Permission& permission) override {
    if (!callers_.may(token_, permission)) throw forbidden(permission);
  }

  const ClusterCache& cache_;
  Callers& callers_;
  std::string token_, only_;
};

std::string key_of_job(const JobResource& job) { return key_of(job.name_space, job.status().id); }

}  // namespace

// Commands would be carried out with the operator's rights, so they are for the API server.
OperatorApi::OperatorApi(OperatorParts& parts, std::size_t most_measured_jobs)
    : RestApi(
          {.token_doc = "A Kubernetes token, such as `kubectl create token` makes.",
           .is_read_only = true,
           .has_sweep_events = false,
           .scope = {{"namespace", "Only those in this namespace.", Leaf<std::string>::schema()}}}),
      parts_(parts),
      callers_(*parts.api),
      most_measured_jobs_(most_measured_jobs) {
  add({.method = "GET",
       .path = "/v1/jobs/{id}/leader",
       .name = "findLeader",
       .summary = "For the agents of a hostNetwork job: its leader's launch and port",
       .access = Access::Leader,
       .returns = {{"application/json", Value::map()}},
       .handle = [this](const Call& call) { return leader(call); }});
  add({.method = "PUT",
       .path = "/v1/jobs/{id}/kept-log",
       .name = "keepLog",
       .summary = "For a job's pods: the end of a log, to be kept",
       .access = Access::Leader,
       .accepts = {{"application/json", Value::map()}},
       .status = 201,
       .returns = {{"application/json", Value::map()}},
       .handle = [this](const Call& call) {
         const auto job = sender(call.request, call.id);
         if (!job) throw Error(ErrorKind::NotFound, "the job has been deleted");
         return keep_log(*parts_.api, *job, parts_.reconciler.token_of(*job), call.request);
       }});
}

bool OperatorApi::vouches_for(const HttpRequest& head) const {
  const Strings path = head.path();
  return path.size() == 4 && sender(head, path[2], has_leaders_head);
}

std::optional<HttpResponse> OperatorApi::guard(const HttpRequest& request, Access access,
                                               const std::string& id) {
  if (!is_ready() || (access == Access::Leader && !parts_.election.is_leading())) {
    // On a new connection, the Service may choose the replica that acts.
    HttpResponse elsewhere = problem_response(503, "this replica is starting, or standing by");
    elsewhere.headers["connection"] = "close";
    return elsewhere;
  }
  if (access == Access::Leader ? sender(request, id).has_value()
                               : callers_.is_known(bearer_token(request)))
    return std::nullopt;
  return unauthorised(access == Access::Leader
                          ? "use the job's own token"
                          : "send `Authorization: Bearer` with a Kubernetes token");
}

std::optional<JobResource> OperatorApi::sender(const HttpRequest& request, const std::string& id,
                                               decltype(is_from_leader) proves) const {
  for (const auto& key : parts_.cache.jobs.keys_of(id)) {
    auto job = parts_.cache.job(key);
    if (job && proves(request, parts_.reconciler.token_of(*job))) return job;
  }
  return std::nullopt;
}

std::shared_ptr<Service> OperatorApi::service_for(const Call& call) {
  return make_cluster_service(std::make_shared<CallersView>(parts_, callers_, call));
}

void OperatorApi::receive(const Call& call, LaunchReport report) {
  const auto job = sender(call.request, call.id);
  if (!job) throw Error(ErrorKind::NotFound, "the job has been deleted");
  parts_.reconciler.receive(key_of_job(*job), *job, std::move(report));
  parts_.queue.add(key_of_job(*job));
}

HttpResponse OperatorApi::leader(const Call& call) {
  const auto job = sender(call.request, call.id);
  const auto report = job ? parts_.reconciler.last_report(key_of_job(*job)) : std::nullopt;
  if (!report || !report->leader_port)
    throw Error(ErrorKind::NotFound, "the leader has not reported yet");
  return json_response(
      200, write_json(Value::map({{"launch", report->launch}, {"port", *report->leader_port}})));
}

// A replica that stands by has none, or each job would count twice.
std::vector<MeasuredJob> OperatorApi::measured_jobs() {
  std::vector<MeasuredJob> jobs;
  if (!parts_.election.is_leading() || most_measured_jobs_ == 0) return jobs;
  for (const auto& key : parts_.cache.jobs.keys_live_since(wall_clock() - kShowEndedFor)) {
    if (const auto job = parts_.cache.job(key))
      jobs.push_back({job->name_space, job->name, handover(job->status()),
                      parts_.reconciler.step_seconds(key)});
  }
  return jobs;
}

std::string OperatorApi::metrics() {
  return jobs_metric(parts_.cache.jobs.count_by_phase()) +
         metrics_of_jobs(measured_jobs(), most_measured_jobs_, wall_clock()) +
         metric("muster_operator_leading", "gauge", "Whether this replica acts.",
                parts_.election.is_leading() ? 1 : 0) +
         metric("muster_operator_queue_depth", "gauge", "Jobs that are due to be looked at.",
                static_cast<std::int64_t>(parts_.queue.backlog())) +
         metric("muster_operator_reconciles_total", "counter", "Looks at a job.",
                parts_.reconciles) +
         metric("muster_operator_reconcile_errors_total", "counter", "Looks that were tried again.",
                parts_.failures) +
         metric("muster_operator_api_writes_total", "counter",
                "Requests other than GET, without the Lease's.", parts_.api->writes());
}

}  // namespace muster
