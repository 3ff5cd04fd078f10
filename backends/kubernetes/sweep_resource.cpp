#include "backends/kubernetes/sweep_resource.h"

#include "common/doc/codec.h"
#include "jobspec/load/launchers.h"
#include "jobspec/plan/search_space.h"
#include "jobspec/validate/validation.h"

namespace muster {

SweepResource SweepResource::from(const Value& resource) {
  const Value& metadata = resource.get("metadata");
  SweepResource result;
  Sweep& sweep = result.sweep;
  sweep.metadata = metadata_of(resource);
  decode(resource.get("spec"), type_of<SweepSpec>(), &sweep.spec, Unknown::Refuse, result.problems,
         "spec");
  sweep.spec.job.backend = BackendKind::Kubernetes;
  default_to_launcher(sweep.spec.job, resource.get("spec").get("job"));
  if (result.problems.empty()) result.problems = validate(sweep);

  sweep.status = status_of_resource<SweepStatus>(resource);

  result.uid = metadata.get("uid").text;
  result.resource_version = metadata.get("resourceVersion").text;
  result.being_deleted = !metadata.get("deletionTimestamp").text.empty();
  return result;
}

void SweepResource::own(Value& object) const {
  set_owner(object, name_of(sweep.kind), name(), uid);
}

SweepResource resolve_among(std::vector<SweepResource> sweeps, const std::string& reference) {
  std::vector<Candidate> candidates;
  candidates.reserve(sweeps.size());
  for (const auto& it : sweeps)
    candidates.push_back({it.status().id, it.sweep.metadata, it.status().submit_time});
  return std::move(sweeps[choose_among(candidates, reference, "Sweep")]);
}

}  // namespace muster
