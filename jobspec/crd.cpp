#include "jobspec/crd.h"

#include "common/schema.h"
#include "jobspec/job.h"

namespace muster {
namespace {

// The only fields whose change can apply to a job that has begun.
const Words kEditable{"suspend", "ttlSecondsAfterFinished"};

// A structural schema has no references and one type for each value. Defaults are left to muster,
// so that a stored job reads as it was written.
Value structural(Value schema, const Value& definitions) {
  if (const Value* reference = schema.find("$ref")) {
    const Value& target = definitions.get(reference->text);
    schema.erase("$ref");
    merge_defaults(schema, target);
  }
  schema.erase("default");
  schema.erase("title");
  if (!schema.get("type").is_scalar()) {
    schema.erase("type");
    schema["x-kubernetes-preserve-unknown-fields"] = true;
  }
  if (schema.get("additionalProperties").is_scalar()) schema.erase("additionalProperties");
  for (auto& [key, value, at] : schema.members) {
    if (key == "items" || key == "additionalProperties") value = structural(value, definitions);
    if (key != "properties") continue;
    for (auto& property : value.members) property.value = structural(property.value, definitions);
  }
  return schema;
}

void make_open_object(Value& schema) {
  schema.erase("additionalProperties");
  schema["type"] = "object";
  schema["x-kubernetes-preserve-unknown-fields"] = true;
}

Value rule(const std::string& expression, const std::string& message) {
  return Value::map({{"rule", expression}, {"message", message}});
}

Value spec_rules(const Value& spec) {
  Value rules = Value::list(
      {rule("[has(self.command) && size(self.command) > 0, has(self.shell), "
            "has(self.runtime)].filter(x, x).size() == 1",
            "set exactly one of command, shell and runtime"),
       rule(formatted("(has(self.nodes) ? self.nodes : 1) * (has(self.ranksPerNode) ? "
                      "self.ranksPerNode : 1) <= {}",
                      kMaxRanks),
            formatted("nodes times ranksPerNode is over {}", kMaxRanks)),
       rule("has(self.runtime) || (has(self.kubernetes) && (has(self.kubernetes.image) || "
            "has(self.kubernetes.podTemplate)))",
            "set kubernetes.image; only runtime jobs have a default"),
       rule("!has(self.gpuVisibility) || self.gpuVisibility != 'rank' || has(self.gpusPerRank)",
            "gpuVisibility: rank needs gpusPerRank")});
  for (const auto& [name, schema, at] : spec.get("properties").members) {
    if (contains(kEditable, name)) continue;
    Value& added = rules.items.emplace_back(
        rule(formatted(
                 "has(self.{0}) == has(oldSelf.{0}) && (!has(self.{0}) || self.{0} == oldSelf.{0})",
                 name),
             formatted("{} cannot change once the job exists; delete the job and apply it again",
                       name)));
    added["fieldPath"] = "." + name;
  }
  return rules;
}

Value resource_schema() {
  Value definitions;
  const Value root = schema_of(type_of<TrainingJob>(), "", definitions);
  Value schema = structural(root, definitions);
  Value& properties = schema["properties"];
  // These three are Kubernetes' own.
  properties["apiVersion"] = properties["kind"] = Value::map({{"type", "string"}});
  properties["metadata"] = Value::map({{"type", "object"}});
  schema["required"] = Value::list_of({"spec"});

  Value& spec = properties["spec"];
  make_open_object(spec["properties"]["params"]);
  make_open_object(spec["properties"]["kubernetes"]["properties"]["podTemplate"]);
  const Value rules = spec_rules(spec);
  spec["x-kubernetes-validations"] = rules;
  Value& conditions = properties["status"]["properties"]["conditions"];
  conditions["x-kubernetes-list-type"] = "map";
  conditions["x-kubernetes-list-map-keys"] = Value::list_of({"type"});
  return schema;
}

Value column(const char* name, const char* type, const char* path) {
  return Value::map({{"name", name}, {"type", type}, {"jsonPath", path}});
}

}  // namespace

Value job_crd() {
  Value message = column("Message", "string", ".status.message");
  message["priority"] = 1;
  const Value version =
      Value::map({{"name", "v1"},
                  {"served", true},
                  {"storage", true},
                  {"subresources", Value::map({{"status", Value::map()}})},
                  {"additionalPrinterColumns",
                   Value::list({column("Phase", "string", ".status.phase"),
                                column("Ready", "string", ".status.ready"),
                                column("Step", "integer", ".status.step"),
                                column("Restarts", "integer", ".status.restarts"),
                                column("Reason", "string", ".status.verdict.reason"),
                                column("Age", "date", ".metadata.creationTimestamp"), message})},
                  {"schema", Value::map({{"openAPIV3Schema", resource_schema()}})}});
  const Value names = Value::map({{"kind", "TrainingJob"},
                                  {"listKind", "TrainingJobList"},
                                  {"plural", "trainingjobs"},
                                  {"singular", "trainingjob"},
                                  {"shortNames", Value::list_of({"tj"})}});
  return Value::map({{"apiVersion", "apiextensions.k8s.io/v1"},
                     {"kind", "CustomResourceDefinition"},
                     {"metadata", Value::map({{"name", "trainingjobs.muster.dev"}})},
                     {"spec", Value::map({{"group", "muster.dev"},
                                          {"scope", "Namespaced"},
                                          {"names", names},
                                          {"versions", Value::list({version})}})}});
}

}  // namespace muster
