#include "backends/kubernetes/manifests.h"

#include <algorithm>

#include "backends/kubernetes/gang.h"
#include "backends/kubernetes/kept_log.h"

namespace muster {
namespace {

constexpr const char* kToolFolder = "/muster/bin";
constexpr const char* kTokenFolder = "/muster/secret";
// Beyond the grace period, for sweeping up and for the last word.
constexpr Duration kTimeToReport = 15s;

// A Service's name may not start with a digit.
std::string service_name(const std::string& id) {
  return std::isdigit(static_cast<unsigned char>(id[0])) != 0 ? "job-" + id : id;
}

Value metadata_of(const LaunchPlan& plan, const std::string& name) {
  Value metadata = Value::map({{"name", name}});
  if (!plan.job.metadata.name_space.empty()) metadata["namespace"] = plan.job.metadata.name_space;
  metadata["labels"] = Value::map({{"app.kubernetes.io/name", "trainingjob"},
                                   {"app.kubernetes.io/instance", plan.job.metadata.name},
                                   {"app.kubernetes.io/managed-by", "muster"},
                                   {kJobLabel, plan.id}});
  return metadata;
}

Value object(const char* kind, Value metadata) {
  return Value::map({{"apiVersion", "v1"}, {"kind", kind}, {"metadata", std::move(metadata)}});
}

Value variable(const char* name, const std::string& value) {
  return Value::map({{"name", name}, {"value", value}});
}

Value mount(const char* name, const char* path) {
  return Value::map({{"name", name}, {"mountPath", path}});
}

// As JSON that has no "$", in which the kubelet would expand $(NAME).
std::string plan_text(LaunchPlan plan) {
  plan.dir = kPodJobFolder;
  plan.job.metadata.labels.clear();
  plan.job.metadata.annotations.clear();
  // Of the backends' sections, only this bears on what the leader concludes.
  const bool on_host_network = kubernetes_of(plan.job.spec).uses_host_network();
  plan.job.spec.sections = {};
  if (on_host_network)
    plan.job.spec.sections.edit<KubernetesSpec>().pod_template["spec"]["hostNetwork"] = true;
  return replace_all(to_json(plan), "$", "\\u0024");
}

constexpr const char* kAmdGpuResource = "amd.com/gpu";

Value resources_of(const JobSpec& spec, const PodSettings& settings) {
  Value resources = Value::map();
  if (spec.cpus_per_rank)
    resources["requests"]["cpu"] = std::to_string(*spec.cpus_per_rank * spec.ranks_per_node);
  if (spec.memory_per_rank) {
    const std::string memory = quantity_of({spec.memory_per_rank->count * spec.ranks_per_node});
    resources["requests"]["memory"] = memory;
    resources["limits"]["memory"] = memory;
  }
  // On a cluster with both makes, a job's template may ask for AMD's.
  const Value& given = kubernetes_of(spec).worker().get("resources").get("limits");
  const std::string gpu = given.find(kAmdGpuResource) ? kAmdGpuResource : settings.gpu_resource;
  if (spec.gpus_per_node() > 0) resources["limits"][gpu] = std::to_string(spec.gpus_per_node());
  return resources;
}

Value installer(const PodSettings& settings) {
  const Value small = Value::map({{"cpu", "100m"}, {"memory", "32Mi"}});
  return Value::map(
      {{"name", kAgentInstaller},
       {"image", settings.agent_image},
       {"imagePullPolicy", settings.pull_policy},
       {"command", Value::list_of({"/usr/local/bin/muster-agent", "install", kPodAgent})},
       {"resources", Value::map({{"requests", small}, {"limits", small}})},
       {"securityContext",
        parse_json(R"({"runAsNonRoot": true, "runAsUser": 65532, "allowPrivilegeEscalation": false,
           "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}})")},
       {"terminationMessagePolicy", "FallbackToLogsOnError"},
       {"volumeMounts", Value::list({mount("muster-bin", kToolFolder)})}});
}

Value worker(const LaunchPlan& plan, const PodSettings& settings, int launch, int node) {
  const JobSpec& spec = plan.job.spec;
  const KubernetesSpec& given = kubernetes_of(spec);
  const std::string master = pod_name(plan.id, launch, 0) + "." + service_name(plan.id);
  Strings command{kPodAgent,  "pod",
                  "--launch", std::to_string(launch),
                  "--index",  std::to_string(node),
                  "--token",  formatted("{}/token", kTokenFolder)};
  command.insert(command.end(), {"--keep-log", std::to_string(kept_log_limit(plan.job))});
  if (given.uses_host_network()) command.emplace_back("--host-network");
  Value machine = Value::map({{"name", kMachineVariable}});
  machine["valueFrom"]["fieldRef"]["fieldPath"] = "spec.nodeName";
  Value container = Value::map(
      {{"name", kWorkerContainer},
       {"image", given.image.empty() ? settings.train_image : given.image},
       {"command", Value::list_of(command)},
       {"env", Value::list({variable("MASTER_ADDR", master),
                            variable("MASTER_PORT", std::to_string(kPodMasterPort)),
                            variable("MUSTER_PLAN", plan_text(plan)), machine})},
       {"resources", resources_of(spec, settings)},
       {"volumeMounts",
        Value::list({mount("muster-bin", kToolFolder), mount("muster-job", kPodJobFolder),
                     mount("muster-secret", kTokenFolder), mount("muster-shm", "/dev/shm")})}});
  if (given.image.empty() && given.worker().find("image") == nullptr)
    container["imagePullPolicy"] = settings.pull_policy;
  return container;
}

Value volumes(const std::string& id) {
  const auto volume = [](const char* name, const char* kind, Value source) {
    return Value::map({{"name", name}, {kind, std::move(source)}});
  };
  return Value::list({volume("muster-bin", "emptyDir", Value::map()),
                      volume("muster-job", "emptyDir", Value::map()),
                      volume("muster-secret", "secret", Value::map({{"secretName", id}})),
                      volume("muster-shm", "emptyDir", Value::map({{"medium", "Memory"}}))});
}

void merge_list(Value& theirs, const Value& ours, const char* key, bool of_containers) {
  // Ours come first: kubectl shows the first container, and the agent must precede other inits.
  std::vector<Value> merged;
  for (const Value& own : ours.items) {
    const auto same =
        std::find_if(theirs.items.begin(), theirs.items.end(),
                     [&](const Value& item) { return item.get(key).text == own.get(key).text; });
    merged.push_back(same == theirs.items.end() ? own : *same);
    if (same == theirs.items.end()) continue;
    if (of_containers) merge_into(merged.back(), own);  // All else is replaced whole.
    theirs.items.erase(same);
  }
  theirs.items.insert(theirs.items.begin(), merged.begin(), merged.end());
}

}  // namespace

void merge_into(Value& theirs, const Value& ours, std::string_view field) {
  if (theirs.is(Value::Kind::Null)) {
    theirs = ours;
  } else if (theirs.is(Value::Kind::Map)) {
    for (const auto& member : ours.members)
      merge_into(theirs[member.key], member.value, member.key);
  } else if (theirs.is(Value::Kind::List) && !ours.items.empty() &&
             ours.items[0].find("name") != nullptr) {
    merge_list(theirs, ours, ours.items[0].find("mountPath") != nullptr ? "mountPath" : "name",
               field == "containers" || field == "initContainers");
  }
}

std::string pod_name(const std::string& id, int launch, int node) {
  return formatted("{}-{}-{}", id, launch, node);
}

Value render_object(const char* kind, const LaunchPlan& plan, const std::string& name) {
  return object(kind, metadata_of(plan, name));
}

std::string quantity_of(Bytes bytes) {
  std::string text = encode(bytes).text;
  if (text.ends_with('K')) text.back() = 'k';  // the one unit that Kubernetes spells otherwise
  return text;
}

Value render_pod(const LaunchPlan& plan, const PodSettings& settings, int launch, int node) {
  const JobSpec& spec = plan.job.spec;
  const KubernetesSpec& given = kubernetes_of(spec);
  const std::string name = pod_name(plan.id, launch, node);
  Value metadata = metadata_of(plan, name);
  metadata["labels"][kLaunchLabel] = std::to_string(launch);
  metadata["labels"][kNodeLabel] = std::to_string(node);
  metadata["annotations"]["kubectl.kubernetes.io/default-container"] = kWorkerContainer;
  // Here ours win, for they are how the pod is known.
  merge_defaults(metadata, given.pod_template.get("metadata"));

  const auto grace =
      std::chrono::ceil<std::chrono::seconds>(spec.failure_policy.grace_period + kTimeToReport);
  // The launch is in the host name, so that a pod stuck on a dead node never shares its DNS name.
  Value ours =
      Value::map({{"restartPolicy", "Never"},
                  {"hostname", name},
                  {"subdomain", service_name(plan.id)},
                  {"enableServiceLinks", false},
                  {"terminationGracePeriodSeconds", static_cast<std::int64_t>(grace.count())},
                  {"initContainers", Value::list({installer(settings)})},
                  {"containers", Value::list({worker(plan, settings, launch, node)})},
                  {"volumes", volumes(plan.id)}});
  if (given.uses_host_network()) ours["dnsPolicy"] = "ClusterFirstWithHostNet";
  Value pod = object("Pod", std::move(metadata));
  merge_into(pod["spec"] = given.pod_template.get("spec"), ours);
  join_gang(plan, launch, node, pod);
  return pod;
}

Value render_service(const LaunchPlan& plan) {
  Value service = render_object("Service", plan, service_name(plan.id));
  service["spec"] = Value::map({{"clusterIP", "None"},
                                {"publishNotReadyAddresses", true},
                                {"selector", Value::map({{kJobLabel, plan.id}})}});
  return service;
}

Value render_secret(const LaunchPlan& plan, const std::string& token) {
  Value secret = render_object("Secret", plan, plan.id);
  secret["immutable"] = true;
  secret["stringData"]["token"] = token;
  return secret;
}

}  // namespace muster
