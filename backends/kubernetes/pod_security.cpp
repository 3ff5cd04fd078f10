#include "backends/kubernetes/pod_security.h"

#include "backends/kubernetes/spec.h"
#include "common/doc/json.h"

namespace muster {

void restrict_pod(Value& pod) {
  Value& spec = pod["spec"];
  Value& context = spec["securityContext"];
  // Whoever sets `runAsNonRoot` alone means the image's own user.
  if (context.find("runAsNonRoot") == nullptr)
    merge_defaults(context, Value::map({{"runAsNonRoot", true}, {"runAsUser", kPodUser}}));
  merge_defaults(context, parse_json(R"({"seccompProfile": {"type": "RuntimeDefault"}})"));
  const Value confined =
      parse_json(R"({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}})");
  for (const char* list : {"initContainers", "containers"}) {
    for (Value& container : spec[list].items)
      merge_defaults(container["securityContext"], confined);
  }
}

void create_pod(KubernetesApi& api, const std::string& name_space, Value pod) {
  try {
    api.create(kPods.path(name_space), pod);
  } catch (const ApiError& error) {
    if (error.code() != 403 || !contains(error.what(), "violates PodSecurity \"restricted")) throw;
    restrict_pod(pod);
    api.create(kPods.path(name_space), pod);
  }
}

}  // namespace muster
