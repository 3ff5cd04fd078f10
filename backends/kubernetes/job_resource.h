// A TrainingJob as the API server holds it.
#pragma once

#include <optional>
#include <string>

#include "jobspec/job.h"

namespace muster {

// Set to "true" or "force", it cancels the job and keeps its status and logs.
constexpr const char* kCancelAnnotation = "muster.dev/cancel";
// The job's own name, on a resource that had to take another because that one was in use.
constexpr const char* kNameLabel = "muster.dev/name";

struct JobResource {
  TrainingJob job;  // always with a status, and with the backend Kubernetes
  std::string uid;
  std::string resource_version;
  std::int64_t generation = 0;
  bool being_deleted = false;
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

// The one that `reference` stands for: an id, a name (its latest job), or the start of one id.
JobResource resolve_among(std::vector<JobResource> jobs, const std::string& reference);

}  // namespace muster
