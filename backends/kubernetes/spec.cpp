#include "backends/kubernetes/spec.h"

#include "jobspec/api/backend_definition.h"
#include "jobspec/plan/secrets.h"

namespace muster {
namespace {

constexpr const char* kTemplate = "spec.kubernetes.podTemplate";

void check_template(const KubernetesSpec& kubernetes, Problems& problems) {
  const Value& pod = kubernetes.pod_template;
  const auto refuse = [&](const std::string& field, std::string what, std::string fix) {
    problems.push_back({kTemplate + field, std::move(what), std::move(fix)});
  };
  const auto require = [&](const Value& value, Value::Kind kind, const std::string& field) {
    if (value.is(kind) || value.is(Value::Kind::Null)) return;
    refuse(field,
           formatted("expected {}, found {}", kind == Value::Kind::Map ? "a mapping" : "a list",
                     value.describe()),
           "write it as in a Pod");
  };
  require(pod, Value::Kind::Map, "");
  for (const auto& member : pod.members) {
    if (member.key == "metadata" || member.key == "spec") {
      require(member.value, Value::Kind::Map, "." + member.key);
    } else {
      refuse("." + member.key, "a pod template has only `metadata` and `spec`",
             "move it under `spec`");
    }
  }
  for (const char* list : {"containers", "initContainers", "volumes"}) {
    require(pod.get("spec").get(list), Value::Kind::List, formatted(".spec.{}", list));
  }
  for (const char* own : {"hostname", "subdomain"}) {
    if (pod.get("spec").find(own) != nullptr)
      refuse(formatted(".spec.{}", own), "muster sets this, so that pods find each other",
             "remove it");
  }
  if (const Value* policy = pod.get("spec").find("restartPolicy");
      policy != nullptr && policy->text != "Never") {
    refuse(".spec.restartPolicy", "muster restarts the ranks itself",
           "remove it, and set `failurePolicy.maxRestarts`");
  }
  if (kubernetes.worker().find("command") != nullptr ||
      kubernetes.worker().find("args") != nullptr) {
    refuse(".spec.containers",
           "the `worker` container runs muster's agent, so it may not have `command` or `args`",
           "put its command in `spec.command`");
  }
}

void check_storage(const StorageSpec& storage, Problems& problems) {
  const bool is_new = !storage.size.empty() || !storage.storage_class.empty() || storage.shared;
  if ((is_new ? 1 : 0) + (storage.claim.empty() ? 0 : 1) + (storage.ephemeral == true ? 1 : 0) >
      1) {
    problems.push_back({"spec.kubernetes.storage", "it is a new claim, an existing one, or none",
                        "keep either `size`, `class` and `shared`, or `claim`, or `ephemeral`"});
  }
  try {
    if (!storage.size.empty() && Leaf<Bytes>::read(storage.size).count < 1 << 20)
      throw Error(ErrorKind::Usage, storage.size + " is too small", "give a unit, as in 100Gi");
  } catch (const Error& error) {
    problems.push_back({"spec.kubernetes.storage.size", error.what(), error.fix()});
  }
}

// Its own field names say nothing: `key` and `secretName` are references.
void mask_template(Value& value, SecretMasker& masker) {
  if (value.is(Value::Kind::Text)) masker.mask_within(value.text);
  if (value.get("value").is_scalar() && names_a_secret(value.get("name").text))
    masker.mask_tree(value["value"], "secret");
  for (auto& item : value.items) mask_template(item, masker);
  for (auto& member : value.members) mask_template(member.value, masker);
}

class KubernetesSection : public SpecSection {
 public:
  [[nodiscard]] const Type& type() const override { return section_type<KubernetesSpec>(); }

  void check(const JobSpec& spec, Problems& problems) const override {
    const KubernetesSpec& given = kubernetes_of(spec);
    check_template(given, problems);
    if (given.storage) check_storage(*given.storage, problems);
    if (spec.backend != kubernetes_backend()) {
      if (spec.suspend == true) {
        problems.push_back({"spec.suspend", "only the `kubernetes` backend can do this",
                            "remove it, or use --backend kubernetes"});
      }
    } else if (spec.runtime && spec.notify && given.image.empty() &&
               given.worker().get("image").text.empty()) {
      problems.push_back({"spec.notify", "the runtime's own image has no program to send it with",
                          "set `kubernetes.image` to one with muster-train and Python"});
    } else if (!spec.runtime && given.image.empty() && given.worker().get("image").text.empty()) {
      problems.push_back({.field = "spec.kubernetes.image",
                          .what = "a job on Kubernetes needs an image",
                          .fix = "set `kubernetes.image`, such as pytorch/pytorch:latest",
                          .rests_on = {"spec.runtime"}});
    }
  }

  void mask_secrets(BackendSections& sections, SecretMasker& masker) const override {
    if (auto* given = sections.find<KubernetesSpec>()) mask_template(given->pod_template, masker);
  }

  [[nodiscard]] NodeTraits node_traits(const JobSpec& spec) const override {
    const KubernetesSpec& given = kubernetes_of(spec);
    return {.in_container = true,
            .on_host_network = given.uses_host_network(),
            .has_working_dir = given.worker().find("workingDir") != nullptr};
  }
};

}  // namespace

MUSTER_ENUM_NAMES(GangScheduler, "none", "volcano", "coscheduling");

Problems problems_of_template(const Value& pod_template) {
  Problems problems;
  check_template({.image = {}, .queue = {}, .pod_template = pod_template}, problems);
  return problems;
}

bool names_checkpoint_dir(std::string_view text) {
  return contains(text, "MUSTER_CHECKPOINT_DIR") || contains(text, "${job.checkpointDir}");
}

Type StorageSpec::describe() {
  using S = StorageSpec;
  return record<S>(
      "Storage",
      "A volume for the job's checkpoints and logs, which stays when the job is deleted.",
      {field("size", &S::size, "Of a new claim. By default 10Gi."),
       field("class", &S::storage_class, "Its StorageClass. By default the cluster's."),
       field("shared", &S::shared,
             "Whether all nodes share one ReadWriteMany claim, or each has its own. By default "
             "they share, unless the class is known to make only disks."),
       field("claim", &S::claim, "An existing claim, in which each job gets a folder."),
       field("ephemeral", &S::ephemeral, "Use no volume, and lose checkpoints with the pods.")});
}

bool KubernetesSpec::uses_host_network() const {
  return lowercase(pod_template.get("spec").get("hostNetwork").text) == "true";
}

const Value& KubernetesSpec::worker() const {
  static const Value none;
  for (const Value& container : pod_template.get("spec").get("containers").items) {
    if (container.get("name").text == kWorkerContainer) return container;
  }
  return none;
}

Value& KubernetesSpec::edit_worker() {
  Value& containers = pod_template["spec"]["containers"];
  for (Value& container : containers.items) {
    if (container.get("name").text == kWorkerContainer) return container;
  }
  containers.kind = Value::Kind::List;
  return containers.items.emplace_back(Value::map({{"name", kWorkerContainer}}));
}

Type KubernetesSpec::describe() {
  using S = KubernetesSpec;
  return record<S>("Kubernetes", "What applies when the job runs on Kubernetes.",
                   {field("image", &S::image,
                          "Needs nothing of muster's. For `runtime` jobs, by default the "
                          "operator's `muster-train` image."),
                    field("queue", &S::queue,
                          "A Kueue LocalQueue, which admits all of the job's pods together."),
                    field("gangScheduler", &S::gang_scheduler,
                          "The scheduler for which each launch gets a PodGroup. By default it is "
                          "told from the template's `schedulerName`."),
                    field("podTemplate", &S::pod_template,
                          "A pod's `metadata` and `spec`, merged into each of the job's. Its "
                          "container is `worker`."),
                    field("storage", &S::storage,
                          "By default a new claim of the cluster's default StorageClass.")});
}

const BackendDefinition& kubernetes_definition() {
  static const KubernetesSection section;
  // A sweep's status must fit in one resource.
  static const BackendDefinition definition{
      "kubernetes",
      "Kubernetes",
      {.uses_images = true, .has_job_directory = false, .most_trials = 1000},
      &section};
  return definition;
}

}  // namespace muster
