#include "backends/backend.h"
#include "backends/kubernetes/manifests.h"
#include "backends/kubernetes/storage.h"
#include "common/doc/yaml.h"

namespace muster {
namespace {

// Checks, plans and renders. A job on Kubernetes has no directory: it is submitted as a resource,
// and the operator runs it.
class KubernetesBackend : public Backend {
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
    for (int node = 0; node < plan.job.spec.nodes; ++node) {
      Value pod = render_pod(plan, {}, 1, node);
      attach_storage(plan, storage, node, pod);
      text += "---\n" + write_yaml(pod);
    }
    return text;
  }

  JobHandle submit(const Submission& /*submission*/) override {
    throw Error(ErrorKind::Usage, "`muster serve` does not submit to Kubernetes",
                "use `kubectl apply`, or `muster submit --backend kubernetes` with no server");
  }

  Observation observe(const JobDirectory& /*directory*/, const JobRecord& /*job*/) override {
    return {Observation::State::Gone};
  }
};

}  // namespace

std::unique_ptr<Backend> make_kubernetes_backend(const BackendContext& /*context*/) {
  return std::make_unique<KubernetesBackend>();
}

}  // namespace muster
