#include "jobspec/api/spec.h"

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

}  // namespace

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

Type KubernetesSpec::describe() {
  using S = KubernetesSpec;
  return record<S>("Kubernetes", "What applies when the job runs on Kubernetes.",
                   {field("image", &S::image,
                          "Needs nothing of muster's. For `runtime` jobs, by default the "
                          "operator's `muster-train` image."),
                    field("queue", &S::queue,
                          "A Kueue LocalQueue, which admits all of the job's pods together."),
                    field("podTemplate", &S::pod_template,
                          "A pod's `metadata` and `spec`, merged into each of the job's. Its "
                          "container is `worker`."),
                    field("storage", &S::storage,
                          "By default a new claim of the cluster's default StorageClass.")});
}

Problems validate_kubernetes(const JobSpec& spec) {
  Problems problems;
  if (spec.kubernetes) check_template(*spec.kubernetes, problems);
  if (spec.kubernetes && spec.kubernetes->storage)
    check_storage(*spec.kubernetes->storage, problems);
  if (spec.backend != BackendKind::Kubernetes) {
    const auto refuse = [&](const char* field) {
      problems.push_back({field, "only the `kubernetes` backend can do this",
                          "remove it, or use --backend kubernetes"});
    };
    if (spec.suspend == true) refuse("spec.suspend");
    if (spec.ttl_seconds_after_finished) refuse("spec.ttlSecondsAfterFinished");
  }
  const KubernetesSpec given = spec.kubernetes.value_or(KubernetesSpec{});
  if (spec.backend == BackendKind::Kubernetes && !spec.runtime && given.image.empty() &&
      given.worker().get("image").text.empty()) {
    problems.push_back({"spec.kubernetes.image", "a job on Kubernetes needs an image",
                        "set `kubernetes.image`, such as pytorch/pytorch:latest"});
  }
  return problems;
}

}  // namespace muster
