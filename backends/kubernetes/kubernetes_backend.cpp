#include "backends/backend.h"
#include "backends/kubernetes/doctor_checks.h"
#include "backends/kubernetes/gang.h"
#include "backends/kubernetes/kubernetes_client.h"
#include "backends/kubernetes/manifests.h"
#include "backends/kubernetes/storage.h"
#include "common/doc/yaml.h"
#include "common/sequences.h"

namespace muster {
namespace {

// A job is submitted as a resource, and the operator runs it.
class KubernetesBackend : public ClusterBackend {
 public:
  // As on a cluster that has a default StorageClass.
  [[nodiscard]] std::string render(const LaunchPlan& given) const override {
    StoragePlan storage = plan_storage(given.job.spec, given.id, {.storage_class = "default"});
    storage.storage_class =
        kubernetes_of(given.job.spec).storage.value_or(StorageSpec{}).storage_class;
    LaunchPlan plan = given;
    plan.job.spec.checkpoint_dir = storage.checkpoint_dir;
    std::string text = write_yaml(render_service(plan));
    for (const Value& claim : render_claims(plan, storage)) text += "---\n" + write_yaml(claim);
    for (int node = 0; node < plan.job.spec.nodes_with_spares(); ++node) {
      Value pod = render_pod(plan, {}, 1, node);
      attach_storage(plan, storage, node, pod);
      if (const auto group = node == 0 ? render_pod_group(plan, 1, pod) : std::nullopt)
        text += "---\n" + write_yaml(group->object);
      text += "---\n" + write_yaml(pod);
    }
    return text;
  }

  [[nodiscard]] Strings agent_command_at(const TrainingJob& job, const RankStatus& rank,
                                         const Strings& arguments,
                                         const ClusterOptions& cluster) const override {
    const JobStatus& status = *job.status;
    // On the host's network, a pod has its machine's name and not its own.
    const std::string pod = rank.node.starts_with(status.id + "-")
                                ? rank.node.substr(0, rank.node.find('.'))
                                : pod_name(status.id, status.launch.value_or(LaunchState{}).number,
                                           rank.rank / job.spec.ranks_per_node);
    Strings command{"kubectl", "exec", "--stdin", formatted("--container={}", kWorkerContainer)};
    if (cluster.kubeconfig) command.push_back("--kubeconfig=" + *cluster.kubeconfig);
    if (cluster.context) command.push_back("--context=" + *cluster.context);
    if (const std::string space = cluster.name_space.value_or(job.metadata.name_space);
        !space.empty())
      command.push_back("--namespace=" + space);
    append(command, {"pod/" + pod, "--", kPodAgent});
    append(command, arguments);
    return command;
  }

  [[nodiscard]] const DoctorChecks* doctor_checks() const override {
    return &kubernetes_doctor_checks();
  }

  [[nodiscard]] std::shared_ptr<ClusterClient> connect(
      const ClusterOptions& options) const override {
    return std::make_shared<KubernetesClient>(
        std::make_shared<KubernetesApi>(find_cluster(options.kubeconfig, options.context)),
        options.name_space);
  }
};

}  // namespace

std::unique_ptr<Backend> make_kubernetes_backend(const BackendContext& /*context*/) {
  return std::make_unique<KubernetesBackend>();
}

}  // namespace muster
