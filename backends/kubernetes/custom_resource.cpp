#include "backends/kubernetes/custom_resource.h"

#include <algorithm>

#include "common/crypto.h"
#include "jobspec/plan/launchers.h"
#include "jobspec/plan/search_space.h"
#include "jobspec/plan/secrets.h"
#include "jobspec/validate/validation.h"

namespace muster {
namespace {

constexpr const char* kWaitingForOperator =
    "Waiting for the muster operator. Is it installed, and watching this namespace?";

// `job` is the job's spec within `document`, and `written` what the resource says of it.
template <class Kind>
Problems read_into(Kind& document, JobSpec& job, const Value& resource, const Value& written) {
  Problems problems, ignored;
  const Value& metadata = resource.get("metadata");
  decode(metadata, type_of<Metadata>(), &document.metadata, Unknown::Skip, ignored);
  document.metadata.annotations.erase(kLastApplied);
  decode(resource.get("spec"), type_of<decltype(document.spec)>(), &document.spec, Unknown::Refuse,
         problems, "spec");
  // Whatever it says: the operator only ever creates pods.
  job.backend = kubernetes_backend();
  default_to_launcher(job, written);
  if (problems.empty()) problems = validate(document);

  auto& status = document.status.emplace();
  status.message = kWaitingForOperator;
  if (const Value* stored = resource.find("status"))
    decode(*stored, type_of<std::decay_t<decltype(status)>>(), &status, Unknown::Skip, ignored);
  status.id = id_of_resource(resource);
  status.submit_time = parse_timestamp(metadata.get("creationTimestamp").text);
  return problems;
}

}  // namespace

bool is_held(const Value& object) {
  return std::ranges::any_of(object.get("metadata").get("finalizers").items,
                             [](const Value& it) { return it.text == kHoldFinalizer; });
}

const Resource& collection_of(DocumentKind kind) {
  return kind == DocumentKind::Sweep ? kSweeps : kJobs;
}

std::string id_of_resource(const Value& resource) {
  const Value& metadata = resource.get("metadata");
  const std::string suffix = "-" + sha256(metadata.get("uid").text).substr(0, 6);
  // Labels can be edited, and a job whose id changed would lose its pods.
  if (const std::string& id = resource.get("status").get("id").text; id.ends_with(suffix))
    return id;
  const std::string& own_name = metadata.get("labels").get(kNameLabel).text;
  return job_name_from(own_name.empty() ? metadata.get("name").text : own_name) + suffix;
}

CustomResource::CustomResource(DocumentKind of_kind, const Value& resource)
    : kind(of_kind), held(is_held(resource)) {
  const Value& metadata = resource.get("metadata");
  name = metadata.get("name").text;
  name_space = metadata.get("namespace").text;
  uid = metadata.get("uid").text;
  resource_version = metadata.get("resourceVersion").text;
  generation = parse_integer(metadata.get("generation").text).value_or(0);
  being_deleted = !metadata.get("deletionTimestamp").text.empty();
  for (const Value& owner : metadata.get("ownerReferences").items) {
    if (owner.get("kind").text == name_of(DocumentKind::Sweep))
      owning_sweep = owner.get("name").text;
  }
  if (const Value* how = metadata.get("annotations").find(kCancelAnnotation))
    cancel_request = how->text;
}

void CustomResource::own(Value& object) const {
  object["metadata"]["ownerReferences"] =
      Value::list({Value::map({{"apiVersion", name_of(ApiVersion::V1)},
                               {"kind", name_of(kind)},
                               {"name", name},
                               {"uid", uid},
                               {"controller", true},
                               {"blockOwnerDeletion", true}})});
}

Value CustomResource::write_status(KubernetesApi& api, Value status) const {
  const Value metadata = Value::map({{"name", name}, {"resourceVersion", resource_version}});
  return api.replace(path() + "/status", Value::map({{"apiVersion", name_of(ApiVersion::V1)},
                                                     {"kind", name_of(kind)},
                                                     {"metadata", metadata},
                                                     {"status", std::move(status)}}));
}

void CustomResource::request_cancel(KubernetesApi& api, bool force) const {
  const char* request = force ? "force" : "true";
  if (cancel_request == request || cancel_request == "force") return;
  Value change;
  change["metadata"]["uid"] = uid;
  change["metadata"]["annotations"][kCancelAnnotation] = request;
  api.patch(path(), change);
}

void CustomResource::remove(KubernetesApi& api) const {
  api.remove(path(), Value::map({{"propagationPolicy", "Background"},
                                 {"preconditions", Value::map({{"uid", uid}})}}));
}

JobResource::JobResource(const Value& resource)
    : CustomResource(DocumentKind::Job, resource),
      problems(read_into(job, job.spec, resource, resource.get("spec"))),
      forgotten_nodes(
          split(resource.get("metadata").get("annotations").get(kForgetAnnotation).text, ',')) {
  // The API server spells a trial's 1.0e-07 as 1e-7.
  for (auto& [key, value] : job.spec.params) {
    if (value.is(Value::Kind::Number) && job.metadata.labels.contains(kSweepLabel))
      value.text = readable_as_number(value.text);
  }
}

static std::string mark_of(const ExcludedNode& node) {
  return node.node + "@" + format_timestamp(node.until);
}

bool JobResource::has_forgotten(const ExcludedNode& node) const {
  return contains(forgotten_nodes, mark_of(node));
}

std::vector<ExcludedNode> JobResource::bad_nodes(Timestamp time) const {
  std::vector<ExcludedNode> nodes = status().excluded_nodes;
  // A node that has rejected one job's pod may have room for another's.
  std::erase_if(nodes, [&](const ExcludedNode& it) {
    return it.until <= time || it.reason == Reason::LaunchFailed || has_forgotten(it);
  });
  return nodes;
}

void JobResource::forget(KubernetesApi& api, const ExcludedNode& node) const {
  Strings marks = forgotten_nodes;
  marks.push_back(mark_of(node));
  Value change;
  change["metadata"]["uid"] = uid;
  change["metadata"]["annotations"][kForgetAnnotation] = join(marks, ",");
  api.patch(path(), change);
}

SweepResource::SweepResource(const Value& resource)
    : CustomResource(DocumentKind::Sweep, resource),
      problems(read_into(sweep, sweep.spec.job, resource, resource.get("spec").get("job"))) {}

Verdict refusal_of(DocumentKind kind, const Problems& problems) {
  Strings lines;
  for (const auto& problem : problems) lines.push_back(problem.field + ": " + problem.what);
  return {.reason = Reason::LaunchFailed,
          .message = sentence(formatted("The {} is not valid: {}", noun_of(kind),
                                        shorten(join(lines, "; "), 1000))),
          .hint = sentence(problems.at(0).fix) +
                  " `muster validate` shows every problem, with its line."};
}

}  // namespace muster
