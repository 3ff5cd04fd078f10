#include "backends/kubernetes/kubernetes_client.h"

#include <set>

#include "backends/kubernetes/attachments.h"
#include "backends/kubernetes/manifests.h"
#include "backends/kubernetes/storage.h"
#include "store/sweep_logs.h"

namespace muster {
namespace {

constexpr Duration kAskAtMostEvery = 250ms;
constexpr Duration kEventsEvery = 1s;

Error explained(const ApiError& error, DocumentKind kind) {
  if (error.code() != 404 || contains(error.what(), "namespaces \"")) return error;
  return {ErrorKind::Usage, formatted("this cluster has no {}s", name_of(kind)),
          "install the operator: helm upgrade --install muster charts/muster"};
}

void withdraw(KubernetesApi& api, const CustomResource& resource, const Error& cause) {
  try {
    resource.remove(api);
  } catch (const Error&) {
    throw Error(cause.kind(), cause.what(),
                formatted("{} cannot start, and could not be deleted; run `kubectl delete {} {} "
                          "--namespace {}`, and submit it again",
                          resource.name, collection_of(resource.kind).plural, resource.name,
                          resource.name_space));
  }
}

Event read_event(const Value& object) {
  return {.time = parse_timestamp(object.get("firstTimestamp").text).value_or(Timestamp()),
          .type = object.get("type").text,
          .reason = object.get("reason").text,
          .message = object.get("message").text};
}

}  // namespace

KubernetesClient::Found::Found(DocumentKind kind, const Value& object)
    : resource(kind, object),
      document(kind == DocumentKind::Sweep ? Document(SweepResource(object).sweep)
                                           : Document(JobResource(object).job)) {}

KubernetesClient::KubernetesClient(std::shared_ptr<KubernetesApi> api,
                                   std::optional<std::string> name_space)
    : api_(std::move(api)),
      chosen_(std::move(name_space)),
      name_space_(chosen_.value_or(api_->access().name_space)) {}

Problems KubernetesClient::check(const Document& document) {
  const std::string& own = document.metadata().name_space;
  if (!own.empty() && chosen_.value_or(own) != own)
    return {{"metadata.namespace", "--namespace names another", "keep one of them"}};
  // The operator refuses bad storage too, and has the last word where we may not look.
  try {
    const std::string id = new_job_id("job");
    const JobSpec& spec = document.job_spec();
    const StorageFacts facts = look_at_storage(*api_, own.empty() ? name_space_ : own, spec, id);
    if (!facts.classes_are_hidden) return plan_storage(spec, id, facts).problems;
  } catch (const ApiError& error) {
    if (error.code() != 403) throw;
  }
  return {};
}

Document KubernetesClient::submit(Document document, const Attachments& attachments) {
  Metadata& metadata = document.metadata();
  if (!metadata.name_space.empty()) name_space_ = metadata.name_space;
  const std::string name = metadata.name;
  std::vector<Value> secrets = attach(attachments, new_job_id(name), document.job_spec());
  const std::string collection = collection_of(document.kind()).path(name_space_);
  std::optional<Value> object;
  try {
    // Unlike `kubectl apply`, each submission is a new one, so it may need a name of its own.
    while (!(object = api_->create(collection, document.encoded()))) {
      metadata.labels[kNameLabel] = name;
      metadata.name = new_job_id(name);
    }
  } catch (const ApiError& error) {
    throw explained(error, document.kind());
  }
  const Found created = remember({document.kind(), *object});
  // Its pods wait for them. Made second, they are owned from the start and never left behind.
  try {
    for (Value& secret : secrets) {
      if (attachments.is_unwanted())
        throw Error(ErrorKind::Unavailable, "the submission was interrupted");
      create_attachment(*api_, created.resource, std::move(secret));
    }
  } catch (const Error& error) {
    withdraw(*api_, created.resource, error);
    throw;
  }
  return created.document;
}

bool KubernetesClient::was_shipped(const JobSpec& spec) const {
  return has_shipment(kubernetes_of(spec));
}

Document KubernetesClient::get(DocumentKind kind, const std::string& reference) {
  return find(kind, reference).document;
}

void KubernetesClient::each(DocumentKind kind, const std::function<void(Document)>& take) {
  each_resource(kind, {}, [&](const Value& object) { take(Found(kind, object).document); });
}

Document KubernetesClient::cancel(DocumentKind kind, const std::string& reference, bool force) {
  const Found found = find(kind, reference);
  if (!is_final(found.document.phase())) found.resource.request_cancel(*api_, force);
  return found.document;
}

void KubernetesClient::remove(DocumentKind kind, const std::string& id) {
  const Found found = find(kind, id);
  if (found.document.id() != id) throw Error(ErrorKind::NotFound, id + " is not an exact id");
  require_ended(found.document);
  found.resource.remove(*api_);
}

std::vector<ExcludedNode> KubernetesClient::excluded_nodes() {
  std::vector<ExcludedNode> nodes;
  each_resource(DocumentKind::Job, {}, [&](const Value& object) {
    for (const ExcludedNode& it : JobResource(object).bad_nodes(wall_clock())) exclude(nodes, it);
  });
  return nodes;
}

void KubernetesClient::forget_node(const std::string& name) {
  std::vector<std::pair<JobResource, ExcludedNode>> found;
  each_resource(DocumentKind::Job, {}, [&](const Value& object) {
    const JobResource job(object);
    for (const ExcludedNode& it : job.bad_nodes(wall_clock())) {
      if (it.node == name) found.emplace_back(job, it);
    }
  });
  for (const auto& [job, node] : found) job.forget(*api_, node);
}

BodySource KubernetesClient::logs(DocumentKind kind, const std::string& reference,
                                  const LogQuery& query) {
  const Found found = find(kind, reference);
  const std::string& name_space = found.resource.name_space;
  require({"get", name_space, "", "pods", "log"});
  const auto patiently = [follow = query.follow](BodySource source) {
    return follow ? across_outages(std::move(source)) : std::move(source);
  };
  if (kind == DocumentKind::Job) return patiently(pod_logs(found, query));
  const auto self = shared_from_this();
  return patiently(sweep_logs(
      query.follow,
      [self, found] { return self->refreshed(found).document.sweep().status.value(); },
      [self, name_space, query, patiently](const std::string& trial) {
        return patiently(self->trial_logs(kJobs.path(name_space, trial), query));
      }));
}

// Its job is asked for at the first reading, which can be tried again.
BodySource KubernetesClient::trial_logs(const std::string& path, const LogQuery& query) {
  return [self = shared_from_this(), path, query, source = BodySource()]() mutable {
    if (source) return source();
    const auto job = self->api_->get(path);
    if (!job) throw Error(ErrorKind::NotFound, path + " has been deleted");
    source = self->pod_logs({DocumentKind::Job, *job}, query);
    return source();
  };
}

BodySource KubernetesClient::pod_logs(const Found& job, const LogQuery& query) {
  const auto look = [self = shared_from_this(), job] { return self->look_at(job); };
  return [reader = std::make_shared<PodLogs>(api_, job.document.job(), query, look)] {
    return reader->next();
  };
}

BodySource KubernetesClient::events(DocumentKind kind, const std::string& reference, bool follow) {
  const Found found = find(kind, reference);
  require({"list", found.resource.name_space, "", "events"});
  // The last event is written just after the status that ends the job, so one more look follows.
  return [self = shared_from_this(), kind, found, seen = std::set<std::string>(), next_look = now(),
          looks_left = follow ? 2 : 1, follow]() mutable -> std::optional<std::string> {
    if (looks_left == 0) return std::nullopt;
    if (now() < next_look) return "";
    next_look = now() + kEventsEvery;
    const auto current = follow ? self->reread(found) : std::nullopt;
    if (!current || is_final(Found(kind, *current).document.phase())) --looks_left;
    std::string lines;
    self->api_->list(kEvents.path(found.resource.name_space),
                     {{"fieldSelector", "involvedObject.uid=" + found.resource.uid}},
                     [&](const Value& event) {
                       if (seen.insert(event.get("metadata").get("name").text).second)
                         lines += to_json(read_event(event)) + "\n";
                     });
    return lines;
  };
}

void KubernetesClient::each_resource(DocumentKind kind,
                                     const std::optional<std::string>& /*reference*/,
                                     const std::function<void(const Value&)>& take) {
  try {
    api_->list(collection_of(kind).path(name_space_), {}, take);
  } catch (const ApiError& error) {
    throw explained(error, kind);
  }
}

std::optional<Value> KubernetesClient::reread(const Found& known) {
  return api_->get(known.resource.path());
}

PodLogs::Look KubernetesClient::look_at(const Found& job) {
  // The status comes first, so that the pods are at least as new.
  JobStatus status = refreshed(job).document.job().status.value_or(JobStatus{});
  return {list_pods(*api_, job.resource.name_space, job.document.id()), std::move(status)};
}

// One that is being watched is asked for by its name, and at a polite rate.
KubernetesClient::Found KubernetesClient::find(DocumentKind kind, const std::string& reference) {
  std::unique_lock lock(mutex_);
  if (watched_ && watched_->resource.kind == kind && watched_->document.id() == reference) {
    Found known = *watched_;
    const bool is_fresh =
        now() < watched_at_ + kAskAtMostEvery * (known.document.is_sweep() ? 2 : 1);
    lock.unlock();
    return is_fresh ? known : remember(refreshed(known));
  }
  lock.unlock();
  std::vector<Found> all;
  each_resource(kind, reference, [&](const Value& object) { all.emplace_back(kind, object); });
  return remember(choose(std::move(all), kind, reference));
}

// Another may have taken its name, and is told from it by its id.
KubernetesClient::Found KubernetesClient::refreshed(const Found& known) {
  std::vector<Found> current;
  if (const auto object = reread(known)) current.emplace_back(known.resource.kind, *object);
  return choose(std::move(current), known.resource.kind, known.document.id());
}

KubernetesClient::Found KubernetesClient::remember(Found found) {
  const std::lock_guard lock(mutex_);
  watched_ = found;
  watched_at_ = now();
  return found;
}

KubernetesClient::Found KubernetesClient::choose(std::vector<Found> all, DocumentKind kind,
                                                 const std::string& reference) {
  Found* latest = nullptr;
  std::vector<Found*> started;
  for (Found& found : all) {
    const Document& it = found.document;
    if (it.id() == reference) return std::move(found);
    if (!reference.empty() && it.id().starts_with(reference)) started.push_back(&found);
    const bool renamed = lookup(it.metadata().labels, kNameLabel) == reference;
    if (it.metadata().name != reference && !renamed) continue;
    // Times are in whole seconds, and one that had to take another name came later.
    if (latest == nullptr || it.submit_time() > latest->document.submit_time() ||
        (it.submit_time() == latest->document.submit_time() && renamed))
      latest = &found;
  }
  if (latest != nullptr) return std::move(*latest);
  if (started.size() == 1) return std::move(*started[0]);
  if (started.empty()) {
    throw Error(ErrorKind::NotFound,
                formatted("there is no {} {}", name_of(kind), Value(reference).describe()),
                formatted("check the namespace; `kubectl get {}` lists the {}s",
                          kind == DocumentKind::Sweep ? "sw" : "tj", noun_of(kind)));
  }
  throw Error(ErrorKind::Conflict,
              formatted("`{}` starts the ids of {} {}s", reference, started.size(), noun_of(kind)),
              "give more of the id");
}

}  // namespace muster
