#include "backends/kubernetes/gang.h"

#include "backends/kubernetes/manifests.h"

namespace muster {
namespace {

constexpr const char* kVolcanoGroup = "scheduling.k8s.io/group-name";
constexpr const char* kCoschedulingGroup = "scheduling.x-k8s.io/pod-group";
constexpr const char* kKueueQueue = "kueue.x-k8s.io/queue-name";

// None if the template puts the pods in a group that the user keeps.
GangScheduler gang_scheduler_of(const KubernetesSpec& given) {
  const Value& metadata = given.pod_template.get("metadata");
  if (metadata.get("annotations").find(kVolcanoGroup) != nullptr ||
      metadata.get("labels").find(kCoschedulingGroup) != nullptr)
    return GangScheduler::None;
  if (given.gang_scheduler) return *given.gang_scheduler;
  const std::string& name = given.pod_template.get("spec").get("schedulerName").text;
  if (contains(name, "volcano")) return GangScheduler::Volcano;
  if (contains(name, "scheduler-plugins") || contains(name, "coscheduling"))
    return GangScheduler::Coscheduling;
  return GangScheduler::None;
}

// Even with no queue: a namespace's default queue would otherwise admit the pods one by one.
void join_kueue_group(const LaunchPlan& plan, int launch, int node, Value& metadata) {
  for (const char* key :
       {kKueueQueue, "kueue.x-k8s.io/priority-class", "kueue.x-k8s.io/max-exec-time-seconds"}) {
    if (const auto found = plan.job.metadata.labels.find(key);
        found != plan.job.metadata.labels.end())
      metadata["labels"][key] = found->second;
  }
  if (const std::string& queue = kubernetes_of(plan.job.spec).queue; !queue.empty())
    metadata["labels"][kKueueQueue] = queue;
  metadata["labels"]["kueue.x-k8s.io/pod-group-name"] = gang_name(plan.id, launch);
  metadata["labels"]["kueue.x-k8s.io/pod-group-pod-index"] = std::to_string(node);
  metadata["annotations"]["kueue.x-k8s.io/pod-group-total-count"] =
      std::to_string(plan.job.spec.nodes_with_spares());
  metadata["annotations"]["kueue.x-k8s.io/retriable-in-group"] = "false";
}

// The workers' share of the gang. A quantity such as 1.5Gi is left out, which asks for less.
Value resources_of_gang(const Value& pod, int pods) {
  const Value& resources = pod.get("spec").get("containers").items.at(0).get("resources");
  Value each = resources.get("requests"), total = Value::map();
  merge_defaults(each, resources.get("limits"));
  for (const auto& member : each.members) {
    const std::string& quantity = member.value.text;
    const std::size_t digits = std::min(quantity.find_first_not_of("0123456789"), quantity.size());
    const auto count = parse_integer(quantity.substr(0, digits));
    if (count && digits < 14 && !contains(quantity, "."))
      total[member.key] = std::to_string(*count * pods) + quantity.substr(digits);
  }
  return total;
}

}  // namespace

std::string gang_name(const std::string& id, int launch) { return formatted("{}-{}", id, launch); }

void join_gang(const LaunchPlan& plan, int launch, int node, Value& pod) {
  join_kueue_group(plan, launch, node, pod["metadata"]);
  const GangScheduler scheduler = gang_scheduler_of(kubernetes_of(plan.job.spec));
  if (scheduler == GangScheduler::Coscheduling)
    pod["metadata"]["labels"][kCoschedulingGroup] = gang_name(plan.id, launch);
  if (scheduler == GangScheduler::Volcano) {
    pod["metadata"]["annotations"][kVolcanoGroup] = gang_name(plan.id, launch);
    merge_defaults(pod["spec"]["schedulerName"], "volcano");
  }
}

std::optional<Resource> pod_group_kind(const JobSpec& spec) {
  const GangScheduler scheduler = gang_scheduler_of(kubernetes_of(spec));
  if (scheduler == GangScheduler::None) return std::nullopt;
  return scheduler == GangScheduler::Volcano ? kVolcanoGroups : kCoschedulingGroups;
}

std::optional<PodGroup> render_pod_group(const LaunchPlan& plan, int launch, const Value& pod) {
  const std::optional<Resource> kind = pod_group_kind(plan.job.spec);
  if (!kind) return std::nullopt;
  PodGroup group{*kind, render_object("PodGroup", plan, gang_name(plan.id, launch))};
  group.object["apiVersion"] = std::string(group.kind.root).substr(std::size("/apis"));
  Value& spec = group.object["spec"] =
      Value::map({{"minMember", plan.job.spec.nodes_with_spares()},
                  {"minResources", resources_of_gang(pod, plan.job.spec.nodes_with_spares())}});
  if (gang_scheduler_of(kubernetes_of(plan.job.spec)) == GangScheduler::Volcano) {
    const Value& annotations = pod.get("metadata").get("annotations");
    if (const Value* queue = annotations.find("scheduling.volcano.sh/queue-name"))
      spec["queue"] = *queue;
    if (const Value* priority = pod.get("spec").find("priorityClassName"))
      spec["priorityClassName"] = *priority;
  }
  return group;
}

}  // namespace muster
