// A Sweep as the API server holds it.
#pragma once

#include "backends/kubernetes/job_resource.h"
#include "jobspec/api/sweep.h"

namespace muster {

struct SweepResource {
  Sweep sweep;  // always with a status, and with the backend Kubernetes
  std::string uid;
  std::string resource_version;
  bool being_deleted = false;
  Problems problems;  // with a spec that the CRD let through

  [[nodiscard]] const SweepStatus& status() const { return *sweep.status; }
  [[nodiscard]] const std::string& name() const { return sweep.metadata.name; }
  [[nodiscard]] const std::string& name_space() const { return sweep.metadata.name_space; }
  // Makes `object` go when the sweep does.
  void own(Value& object) const;

  static SweepResource from(const Value& resource);
};

SweepResource resolve_among(std::vector<SweepResource> sweeps, const std::string& reference);

}  // namespace muster
