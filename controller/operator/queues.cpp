#include "controller/operator/queues.h"

#include <array>

namespace muster {
namespace {

// Kueue serves the first from 0.15.
constexpr std::array kWorkloads{Resource{"/apis/kueue.x-k8s.io/v1beta2", "workloads"},
                                Resource{"/apis/kueue.x-k8s.io/v1beta1", "workloads"}};

std::string wait_of_workload(const Value& workload) {
  if (workload.get("spec").get("active").text == "false")
    return "its Workload has been stopped; `kueuectl resume workload` lets it go on";
  for (const Value& condition : workload.get("status").get("conditions").items) {
    if (condition.get("type").text == "QuotaReserved" && condition.get("status").text == "False")
      return condition.get("message").text;
  }
  for (const Value& check : workload.get("status").get("admissionChecks").items) {
    if (check.get("state").text == "Ready") continue;
    return formatted("the admission check {} is {}. {}", check.get("name").text,
                     check.get("state").text, check.get("message").text);
  }
  return {};
}

}  // namespace

std::string why_not_admitted(KubernetesApi& api, const JobResource& job, int launch) {
  try {
    for (const Resource& kind : kWorkloads) {
      if (const auto found = api.get(kind.path(job.name_space, gang_name(job.status().id, launch))))
        return shorten(printable(trim(wait_of_workload(*found))), 600);
    }
  } catch (const ApiError&) {
    // The job's status matters more than this detail of it.
  }
  return {};
}

void create_pod_group(KubernetesApi& api, const JobResource& job, PodGroup group) {
  job.own(group.object);
  try {
    api.create(group.kind.path(job.name_space), group.object);
  } catch (const ApiError& error) {
    if (error.code() != 404) throw;
    throw ApiError(404, formatted("the cluster has no PodGroup of {}. Install that scheduler, or "
                                  "set `kubernetes.gangScheduler` to none",
                                  group.object.get("apiVersion").text));
  }
}

void delete_workload(KubernetesApi& api, const std::string& name_space, const std::string& id,
                     int launch) {
  for (const Resource& kind : kWorkloads) api.remove(kind.path(name_space, gang_name(id, launch)));
}

}  // namespace muster
