#include "backends/kubernetes/job_resource.h"

#include "common/codec.h"
#include "common/crypto.h"
#include "jobspec/validation.h"

namespace muster {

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
  Problems ignored;
  decode(metadata, type_of<Metadata>(), &job.metadata, Unknown::Skip, ignored);
  job.metadata.annotations.erase("kubectl.kubernetes.io/last-applied-configuration");
  decode(resource.get("spec"), type_of<JobSpec>(), &job.spec, Unknown::Refuse, result.problems,
         "spec");
  // Whatever it says: the operator only ever creates pods.
  job.spec.backend = BackendKind::Kubernetes;
  if (result.problems.empty()) result.problems = validate(job);

  JobStatus& status = job.status.emplace();
  status.message = "Waiting for the muster operator. Is it installed, and watching this namespace?";
  if (resource.find("status") != nullptr)
    decode(resource.get("status"), type_of<JobStatus>(), &status, Unknown::Skip, ignored);
  status.id = id_of_resource(resource);
  status.submit_time = parse_timestamp(metadata.get("creationTimestamp").text);
  result.uid = metadata.get("uid").text;
  result.resource_version = metadata.get("resourceVersion").text;
  result.generation = parse_integer(metadata.get("generation").text).value_or(0);
  result.being_deleted = !metadata.get("deletionTimestamp").text.empty();
  return result;
}

void JobResource::own(Value& object) const {
  object["metadata"]["ownerReferences"] =
      Value::list({Value::map({{"apiVersion", name_of(job.api_version)},
                               {"kind", name_of(job.kind)},
                               {"name", name()},
                               {"uid", uid},
                               {"controller", true},
                               {"blockOwnerDeletion", true}})});
}

JobResource resolve_among(std::vector<JobResource> jobs, const std::string& reference) {
  JobResource* latest = nullptr;
  std::vector<JobResource*> started;
  for (JobResource& job : jobs) {
    if (job.status().id == reference) return std::move(job);
    if (!reference.empty() && job.status().id.starts_with(reference)) started.push_back(&job);
    const bool renamed = lookup(job.job.metadata.labels, kNameLabel) == reference;
    if (job.name() != reference && !renamed) continue;
    // Times are in whole seconds, and a job that had to take another name came later.
    if (latest == nullptr || job.status().submit_time > latest->status().submit_time ||
        (job.status().submit_time == latest->status().submit_time && renamed)) {
      latest = &job;
    }
  }
  if (latest != nullptr) return std::move(*latest);
  if (started.size() == 1) return std::move(*started[0]);
  if (started.empty()) {
    throw Error(Fault::NotFound, "there is no TrainingJob " + Value(reference).describe(),
                "check the namespace; `kubectl get tj` lists the jobs");
  }
  throw Error(Fault::Conflict,
              formatted("`{}` starts the ids of {} jobs", reference, started.size()),
              "give more of the id");
}

}  // namespace muster
