// A TrainingJob as the API server holds it.
#pragma once

#include <optional>
#include <string>

#include "backends/kubernetes/spec.h"
#include "common/doc/codec.h"
#include "jobspec/api/job.h"

namespace muster {

// Set to "true" or "force", it cancels the job and keeps its status and logs.
constexpr const char* kCancelAnnotation = "muster.dev/cancel";
// The job's own name, on a resource that had to take another because that one was in use.
constexpr const char* kNameLabel = "muster.dev/name";

// See controller/operator/holds.h.
constexpr const char* kHoldFinalizer = "muster.dev/ending";
bool is_held(const Value& object);

// kubectl's copy of the whole document.
constexpr const char* kLastApplied = "kubectl.kubernetes.io/last-applied-configuration";

constexpr const char* kWaitingForOperator =
    "Waiting for the muster operator. Is it installed, and watching this namespace?";

struct JobResource {
  TrainingJob job;  // always with a status, and with the backend Kubernetes
  std::string uid;
  std::string resource_version;
  std::int64_t generation = 0;
  bool being_deleted = false;
  bool held = false;
  std::string sweep;  // the name of the Sweep that owns it, if any
  Problems problems;  // with a spec that the CRD let through

  [[nodiscard]] const JobStatus& status() const { return *job.status; }
  [[nodiscard]] const std::string& name() const { return job.metadata.name; }
  [[nodiscard]] const std::string& name_space() const { return job.metadata.name_space; }
  // Makes `object` go when the job does.
  void own(Value& object) const;

  static JobResource from(const Value& resource);
};

// The name, and a hash of the UID.
std::string id_of_resource(const Value& resource);

Metadata metadata_of(const Value& resource);

// Of a job or a sweep, whether or not the operator has written one yet.
template <class Status>
Status status_of_resource(const Value& resource) {
  Status status;
  status.message = kWaitingForOperator;
  Problems ignored;
  if (const Value* written = resource.find("status"))
    decode(*written, type_of<Status>(), &status, Unknown::Skip, ignored);
  status.id = id_of_resource(resource);
  status.submit_time = parse_timestamp(resource.get("metadata").get("creationTimestamp").text);
  return status;
}

void set_owner(Value& object, const std::string& kind, const std::string& name,
               const std::string& uid);
// The body that writes a status, unless the resource has changed since `version`.
Value status_update(const std::string& kind, const std::string& name, const std::string& version,
                    Value status);
// On a `noun` that the CRD let through with these problems.
Verdict refusal_of(const char* noun, const Problems& problems);

struct Candidate {
  const std::string& id;
  const Metadata& metadata;
  std::optional<Timestamp> submit_time;
};
// The index of the one that `reference` stands for, as below.
std::size_t choose_among(const std::vector<Candidate>& all, const std::string& reference,
                         const std::string& kind);

// The one that `reference` stands for: an id, a name (its latest job), or the start of one id.
JobResource resolve_among(std::vector<JobResource> jobs, const std::string& reference);

}  // namespace muster
