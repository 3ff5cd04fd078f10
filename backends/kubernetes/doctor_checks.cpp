#include "backends/kubernetes/doctor_checks.h"

#include "backends/kubernetes/api.h"
#include "backends/kubernetes/spec.h"

namespace muster {
namespace {

// Lets a job with no image be read, so that access to the cluster is checked even so.
constexpr const char* kNoImage = "none";
constexpr int kSecondsKept = 600;

bool may(KubernetesApi& api, const char* verb, Value attributes) {
  attributes["verb"] = verb;
  const auto answer = api.create(
      "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
      Value::map({{"apiVersion", "authorization.k8s.io/v1"},
                  {"kind", "SelfSubjectAccessReview"},
                  {"spec", Value::map({{"resourceAttributes", std::move(attributes)}})}}));
  return answer && answer->get("status").get("allowed").text == "true";
}

std::string check_cluster(const ClusterOptions& cluster, const std::string& name_space) {
  KubernetesApi api(find_cluster(cluster.kubeconfig, cluster.context));
  const std::string where =
      cluster.name_space.value_or(name_space.empty() ? api.access().name_space : name_space);
  const std::string release = api.get("/version").value_or(Value()).get("gitVersion").text;
  if (!api.get(kJobs.root)) {
    throw Error(
        ErrorKind::NotFound, "the cluster has no TrainingJob resource",
        "install the chart: helm install muster charts/muster -n muster --create-namespace");
  }
  const Value jobs =
      Value::map({{"namespace", where}, {"group", "muster.dev"}, {"resource", kJobs.plural}});
  const Value logs =
      Value::map({{"namespace", where}, {"resource", kPods.plural}, {"subresource", "log"}});
  if (!may(api, "create", jobs) || !may(api, "get", logs)) {
    throw Error(ErrorKind::Forbidden,
                formatted("you may not both create TrainingJobs and read logs in `{}`", where),
                "choose another with --namespace, or ask for the `edit` role there");
  }
  return formatted("{} at {}; you may run jobs in `{}`", release, api.access().server.text(),
                   where);
}

class KubernetesDoctorChecks : public DoctorChecks {
  [[nodiscard]] Value section_defaults() const override {
    return Value::map({{"image", kNoImage}});
  }

  void adapt_checkup(JobSpec& spec) const override {
    if (auto* given = spec.sections.find<KubernetesSpec>())
      given->storage.emplace().ephemeral = true;
    if (spec.backend == kubernetes_backend()) spec.ttl_seconds_after_finished = kSecondsKept;
  }

  [[nodiscard]] std::optional<Finding> check_access(const TrainingJob& job,
                                                    const ClusterOptions& cluster) const override {
    return attempt("Kubernetes", "check that `kubectl version` reaches the cluster",
                   [&] { return check_cluster(cluster, job.metadata.name_space); });
  }

  void require_runnable(const JobSpec& spec) const override {
    const KubernetesSpec& given = kubernetes_of(spec);
    if (given.image != kNoImage || given.worker().find("image") != nullptr) return;
    throw Error(ErrorKind::Usage, "there is no image to try it in",
                "name yours, as in --set kubernetes.image=pytorch/pytorch:latest");
  }
};

}  // namespace

const DoctorChecks& kubernetes_doctor_checks() {
  static const KubernetesDoctorChecks checks;
  return checks;
}

}  // namespace muster
