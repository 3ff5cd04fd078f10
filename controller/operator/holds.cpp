#include "controller/operator/holds.h"

#include <algorithm>

namespace muster {

void hold(Value& object) {
  Value& finalizers = object["metadata"]["finalizers"];
  finalizers.kind = Value::Kind::List;
  finalizers.items.emplace_back(kHoldFinalizer);
}

void release(KubernetesApi& api, const std::string& path) {
  for (int tries_left = 3;; --tries_left) {
    const auto object = api.get(path);
    if (!object || !is_held(*object)) return;
    // The whole list is replaced, and the version keeps what others add meanwhile.
    Value change;
    change["metadata"]["resourceVersion"] = object->get("metadata").get("resourceVersion");
    Value& finalizers = change["metadata"]["finalizers"] =
        object->get("metadata").get("finalizers");
    std::erase_if(finalizers.items, [](const Value& it) { return it.text == kHoldFinalizer; });
    try {
      return api.patch(path, change);
    } catch (const ApiError& error) {
      if (error.kind() != ErrorKind::Conflict || tries_left == 0) throw;
    }
  }
}

void confirm_version(KubernetesApi& api, const CustomResource& resource) {
  const auto object = api.get(resource.path());
  if (!object || object->get("metadata").get("resourceVersion").text != resource.resource_version)
    throw Error(ErrorKind::Conflict, resource.path() + " has changed");
}

bool is_awaited_by_its_sweep(KubernetesApi& api, const JobResource& job) {
  if (job.owning_sweep.empty()) return false;
  const auto found = api.get(kSweeps.path(job.name_space, job.owning_sweep));
  if (!found) return false;
  const SweepResource sweep(*found);
  return !sweep.being_deleted && !is_final(sweep.status().phase) &&
         std::ranges::any_of(sweep.status().trials, [&](const Trial& trial) {
           return trial.id == job.name && !trial.has_ended();
         });
}

}  // namespace muster
