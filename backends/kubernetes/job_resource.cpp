#include "backends/kubernetes/job_resource.h"

#include <algorithm>

#include "common/crypto.h"
#include "common/doc/codec.h"
#include "jobspec/load/launchers.h"
#include "jobspec/plan/search_space.h"
#include "jobspec/validate/validation.h"

namespace muster {

bool is_held(const Value& object) {
  return std::ranges::any_of(object.get("metadata").get("finalizers").items,
                             [](const Value& it) { return it.text == kHoldFinalizer; });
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

JobResource JobResource::from(const Value& resource) {
  const Value& metadata = resource.get("metadata");
  JobResource result;
  TrainingJob& job = result.job;
  job.metadata = metadata_of(resource);
  decode(resource.get("spec"), type_of<JobSpec>(), &job.spec, Unknown::Refuse, result.problems,
         "spec");
  // Whatever it says: the operator only ever creates pods.
  job.spec.backend = BackendKind::Kubernetes;
  default_to_launcher(job.spec, resource.get("spec"));
  if (result.problems.empty()) result.problems = validate(job);
  // The API server spells a trial's 1.0e-07 as 1e-7.
  for (auto& [name, value] : job.spec.params) {
    if (value.is(Value::Kind::Number) && job.metadata.labels.contains(kSweepLabel))
      value.text = readable_as_number(value.text);
  }

  job.status = status_of_resource<JobStatus>(resource);
  result.uid = metadata.get("uid").text;
  result.resource_version = metadata.get("resourceVersion").text;
  result.generation = parse_integer(metadata.get("generation").text).value_or(0);
  result.being_deleted = !metadata.get("deletionTimestamp").text.empty();
  result.held = is_held(resource);
  for (const Value& owner : metadata.get("ownerReferences").items) {
    if (owner.get("kind").text == "Sweep") result.sweep = owner.get("name").text;
  }
  return result;
}

void JobResource::own(Value& object) const { set_owner(object, name_of(job.kind), name(), uid); }

Metadata metadata_of(const Value& resource) {
  Metadata metadata;
  Problems ignored;
  decode(resource.get("metadata"), type_of<Metadata>(), &metadata, Unknown::Skip, ignored);
  metadata.annotations.erase(kLastApplied);
  return metadata;
}

void set_owner(Value& object, const std::string& kind, const std::string& name,
               const std::string& uid) {
  object["metadata"]["ownerReferences"] =
      Value::list({Value::map({{"apiVersion", name_of(ApiVersion::V1)},
                               {"kind", kind},
                               {"name", name},
                               {"uid", uid},
                               {"controller", true},
                               {"blockOwnerDeletion", true}})});
}

Value status_update(const std::string& kind, const std::string& name, const std::string& version,
                    Value status) {
  return Value::map({{"apiVersion", name_of(ApiVersion::V1)},
                     {"kind", kind},
                     {"metadata", Value::map({{"name", name}, {"resourceVersion", version}})},
                     {"status", std::move(status)}});
}

Verdict refusal_of(const char* noun, const Problems& problems) {
  Strings lines;
  for (const auto& problem : problems) lines.push_back(problem.field + ": " + problem.what);
  return {.reason = Reason::LaunchFailed,
          .message = sentence(
              formatted("The {} is not valid: {}", noun, shorten(join(lines, "; "), 1000))),
          .hint = sentence(problems.at(0).fix) +
                  " `muster validate` shows every problem, with its line."};
}

std::size_t choose_among(const std::vector<Candidate>& all, const std::string& reference,
                         const std::string& kind) {
  std::optional<std::size_t> latest;
  std::vector<std::size_t> started;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto& [id, metadata, submit_time] = all[i];
    if (id == reference) return i;
    if (!reference.empty() && id.starts_with(reference)) started.push_back(i);
    const bool renamed = lookup(metadata.labels, kNameLabel) == reference;
    if (metadata.name != reference && !renamed) continue;
    // Times are in whole seconds, and one that had to take another name came later.
    if (!latest || submit_time > all[*latest].submit_time ||
        (submit_time == all[*latest].submit_time && renamed))
      latest = i;
  }
  if (latest) return *latest;
  if (started.size() == 1) return started[0];
  const bool is_sweep = kind == "Sweep";
  if (started.empty()) {
    throw Error(ErrorKind::NotFound,
                formatted("there is no {} {}", kind, Value(reference).describe()),
                is_sweep ? "check the namespace; `kubectl get sw` lists the sweeps"
                         : "check the namespace; `kubectl get tj` lists the jobs");
  }
  throw Error(ErrorKind::Conflict,
              formatted("`{}` starts the ids of {} {}", reference, started.size(),
                        is_sweep ? "sweeps" : "jobs"),
              "give more of the id");
}

JobResource resolve_among(std::vector<JobResource> jobs, const std::string& reference) {
  std::vector<Candidate> candidates;
  candidates.reserve(jobs.size());
  for (const auto& it : jobs)
    candidates.push_back({it.status().id, it.job.metadata, it.status().submit_time});
  return std::move(jobs[choose_among(candidates, reference, "TrainingJob")]);
}

}  // namespace muster
