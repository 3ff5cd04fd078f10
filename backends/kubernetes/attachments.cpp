#include "backends/kubernetes/attachments.h"

#include <algorithm>

#include "backends/kubernetes/manifests.h"
#include "common/crypto.h"

namespace muster {
namespace {

constexpr const char* kShipmentVolume = "muster-shipment";
// A Secret holds 1 MiB at most.
constexpr std::size_t kPartBytes = 1'000'000;

Value empty_secret(const std::string& name) {
  return Value::map({{"metadata", Value::map({{"name", name}})}});
}

Value attach_variables(const Environment& environment, const std::string& secret_name,
                       JobSpec& spec) {
  Value secret = empty_secret(secret_name), variables = Value::list();
  for (const auto& name : spec.pass_env) {
    secret["stringData"][name] = environment.at(name);
    const Value source =
        Value::map({{"secretKeyRef", Value::map({{"name", secret_name}, {"key", name}})}});
    variables.items.push_back(Value::map({{"name", name}, {"valueFrom", source}}));
  }
  Value& given = spec.sections.edit<KubernetesSpec>().edit_worker()["env"];
  // A rerun's template still refers to the first run's Secret, which goes with that job.
  std::erase_if(given.items, [&](const Value& it) {
    const Value& source = it.get("valueFrom").get("secretKeyRef");
    return contains(spec.pass_env, it.get("name").text) &&
           source.get("name").text.ends_with("-env");
  });
  merge_into(given, variables);
  return secret;
}

void attach_shipment(std::string_view archive, const std::string& stem, KubernetesSpec& kubernetes,
                     std::vector<Value>& secrets) {
  Value sources = Value::list();
  for (std::size_t part = 0; part * kPartBytes < archive.size(); ++part) {
    const std::string name = formatted("{}-code-{}", stem, part);
    Value& secret = secrets.emplace_back(empty_secret(name));
    secret["immutable"] = true;
    secret["data"][formatted("part-{:03}", part)] =
        encode_base64(std::string(archive.substr(part * kPartBytes, kPartBytes)));
    sources.items.push_back(Value::map({{"secret", Value::map({{"name", name}})}}));
  }
  detach_shipment(kubernetes);
  const Value volume =
      Value::map({{"name", kShipmentVolume}, {"projected", Value::map({{"sources", sources}})}});
  const Value mount = Value::map({{"name", kShipmentVolume}, {"mountPath", kPodShipmentFolder}});
  merge_into(kubernetes.pod_template["spec"]["volumes"], Value::list({volume}));
  merge_into(kubernetes.edit_worker()["volumeMounts"], Value::list({mount}));
}

}  // namespace

std::vector<Value> attach(const Attachments& attachments, const std::string& stem, JobSpec& spec) {
  std::vector<Value> secrets;
  if (!spec.pass_env.empty())
    secrets.push_back(attach_variables(attachments.environment, stem + "-env", spec));
  if (!attachments.shipment.empty())
    attach_shipment(attachments.shipment, stem, spec.sections.edit<KubernetesSpec>(), secrets);
  return secrets;
}

bool has_shipment(const KubernetesSpec& kubernetes) {
  return std::ranges::any_of(
      kubernetes.pod_template.get("spec").get("volumes").items,
      [](const Value& it) { return it.get("name").text == kShipmentVolume; });
}

void detach_shipment(KubernetesSpec& kubernetes) {
  const auto erase_from = [](Value& parent, const char* list) {
    if (parent.find(list) == nullptr) return;
    std::erase_if(parent[list].items,
                  [](const Value& it) { return it.get("name").text == kShipmentVolume; });
  };
  erase_from(kubernetes.edit_worker(), "volumeMounts");
  erase_from(kubernetes.pod_template["spec"], "volumes");
}

void create_attachment(KubernetesApi& api, const CustomResource& owner, Value secret) {
  owner.own(secret);
  // That needs more rights.
  secret["metadata"]["ownerReferences"].items[0].erase("blockOwnerDeletion");
  api.create(kSecrets.path(owner.name_space), secret);
}

}  // namespace muster
