#include "backends/kubernetes/notifier_pod.h"

#include "common/doc/json.h"
#include "jobspec/api/summary.h"

namespace muster {
namespace {

// What a template asks for the sake of training would only keep this pod waiting.
void drop_what_ranks_need(Value& spec) {
  for (const char* field : {"hostname", "subdomain", "resourceClaims", "topologySpreadConstraints"})
    spec.erase(field);
  if (spec.find("affinity") != nullptr) {
    for (const char* field : {"podAffinity", "podAntiAffinity"}) spec["affinity"].erase(field);
  }
  // muster's own come first.
  spec["initContainers"].items.resize(1);
  spec["containers"].items.resize(1);
  // The job may have ended before it had its token.
  for (Value& volume : spec["volumes"].items) {
    if (volume.get("name").text == "muster-secret") volume["secret"]["optional"] = true;
  }
  Value& worker = spec["containers"].items[0];
  const Value small = Value::map({{"cpu", "100m"}, {"memory", "256Mi"}});
  worker["resources"] = Value::map({{"requests", small}, {"limits", small}});
  worker.erase("ports");
}

}  // namespace

Value render_notifier_pod(LaunchPlan plan, const PodSettings& settings) {
  const std::string message = plan.job.status->message;
  plan.job.status = handover(*plan.job.status);
  plan.job.status->message = message;

  // It is of no launch or gang, and without this label the operator does not take it for a node.
  Value pod = render_object("Pod", plan, plan.id + "-notify");
  pod["metadata"]["labels"].erase(kJobLabel);
  merge_defaults(pod["metadata"], kubernetes_of(plan.job.spec).pod_template.get("metadata"));
  Value& spec = pod["spec"] = render_pod(plan, settings, 1, 0).get("spec");
  drop_what_ranks_need(spec);
  spec["containers"].items[0]["command"] = Value::list_of({kPodAgent, "notify-ending"});
  spec["activeDeadlineSeconds"] = static_cast<std::int64_t>(kLongestNotifying / 1s);
  return pod;
}

}  // namespace muster
