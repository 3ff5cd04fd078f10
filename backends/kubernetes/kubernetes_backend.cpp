#include "backends/kubernetes/kubernetes_backend.h"

#include "backends/kubernetes/manifests.h"
#include "common/yaml.h"

namespace muster {
namespace {

class KubernetesBackend : public Backend {
 public:
  [[nodiscard]] Problems check(const JobSpec& /*spec*/,
                               const Environment& /*environment*/) const override {
    return {};
  }

  [[nodiscard]] std::vector<NodeOffer> preview(const JobSpec& spec,
                                               const Environment& /*environment*/) const override {
    return stand_in_nodes(spec);
  }

  [[nodiscard]] std::string render(const LaunchPlan& plan) const override {
    std::string text = write_yaml(render_service(plan));
    for (int node = 0; node < plan.job.spec.nodes; ++node)
      text += "---\n" + write_yaml(render_pod(plan, {}, 1, node));
    return text;
  }

  Receipt submit(const Submission& /*submission*/) override {
    throw Error(Fault::Usage, "`muster serve` does not submit to Kubernetes",
                "use `kubectl apply`, or `muster submit --backend kubernetes` with no server");
  }

  Observation observe(const JobDirectory& /*directory*/, const JobRecord& /*job*/) override {
    return {Observation::State::Gone};
  }
};

}  // namespace

std::unique_ptr<Backend> make_kubernetes_backend() { return std::make_unique<KubernetesBackend>(); }

}  // namespace muster
