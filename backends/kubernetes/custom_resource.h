// A TrainingJob or a Sweep as the API server holds it.
#pragma once

#include "backends/kubernetes/api.h"
#include "backends/kubernetes/spec.h"
#include "common/doc/codec.h"
#include "jobspec/api/document.h"

namespace muster {

// Set to "true" or "force", it cancels the job and keeps its status and logs.
constexpr const char* kCancelAnnotation = "muster.dev/cancel";
// NODE@UNTIL,... for each of its `excludedNodes` that is to count no more.
constexpr const char* kForgetAnnotation = "muster.dev/forget-nodes";
// The job's own name, on a resource that had to take another because that one was in use.
constexpr const char* kNameLabel = "muster.dev/name";

// See controller/operator/holds.h.
constexpr const char* kHoldFinalizer = "muster.dev/ending";
bool is_held(const Value& object);

const Resource& collection_of(DocumentKind kind);
// The name, and a hash of the UID.
std::string id_of_resource(const Value& resource);

// What the two kinds have in common.
struct CustomResource {
  DocumentKind kind;
  std::string name, name_space, uid, resource_version;
  std::int64_t generation;
  bool being_deleted, held;
  std::string owning_sweep;                   // its name, if there is one
  std::optional<std::string> cancel_request;  // the annotation's value

  CustomResource(DocumentKind of_kind, const Value& resource);

  [[nodiscard]] std::string path() const { return collection_of(kind).path(name_space, name); }
  // Makes `object` go when this does.
  void own(Value& object) const;

  // Returns what was written. Throws ErrorKind::Conflict if the resource has changed since it was
  // read, so a decision that was made on an old one is refused.
  Value write_status(KubernetesApi& api, Value status) const;
  // It never undoes an earlier `force`.
  void request_cancel(KubernetesApi& api, bool force) const;
  void remove(KubernetesApi& api) const;
};

// Their documents always have a status, and the backend Kubernetes. `problems` are those of a spec
// that the CRD let through.
struct JobResource : CustomResource {
  TrainingJob job;
  Problems problems;
  Strings forgotten_nodes;

  explicit JobResource(const Value& resource);
  [[nodiscard]] const JobStatus& status() const { return *job.status; }

  [[nodiscard]] bool has_forgotten(const ExcludedNode& node) const;
  // Its exclusions that the namespace's other jobs should heed too.
  [[nodiscard]] std::vector<ExcludedNode> bad_nodes(Timestamp time) const;
  void forget(KubernetesApi& api, const ExcludedNode& node) const;
};

struct SweepResource : CustomResource {
  Sweep sweep;
  Problems problems;

  explicit SweepResource(const Value& resource);
  [[nodiscard]] const SweepStatus& status() const { return *sweep.status; }
};

Verdict refusal_of(DocumentKind kind, const Problems& problems);

}  // namespace muster
