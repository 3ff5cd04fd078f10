#include "backends/kubernetes/crd.h"

#include "common/doc/schema.h"
#include "jobspec/api/sweep.h"

namespace muster {
namespace {

// The only fields whose change can apply to a job that has begun.
const Strings kEditable{"suspend", "ttlSecondsAfterFinished"};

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

Value job_rules() {
  return Value::list(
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
}

void forbid_changes(Value& spec, const char* noun) {
  Value rules = spec.get("x-kubernetes-validations");
  rules.kind = Value::Kind::List;
  for (const auto& [name, schema, at] : spec.get("properties").members) {
    if (contains(kEditable, name)) continue;
    Value& added = rules.items.emplace_back(
        rule(formatted(
                 "has(self.{0}) == has(oldSelf.{0}) && (!has(self.{0}) || self.{0} == oldSelf.{0})",
                 name),
             formatted("{0} cannot change once the {1} exists; delete the {1} and apply it again",
                       name, noun)));
    added["fieldPath"] = "." + name;
  }
  spec["x-kubernetes-validations"] = rules;
}

void adapt_job_spec(Value& spec) {
  make_open_object(spec["properties"]["params"]);
  make_open_object(spec["properties"]["kubernetes"]["properties"]["podTemplate"]);
  make_open_object(spec["properties"]["configFile"]["properties"]["set"]);
  spec["x-kubernetes-validations"] = job_rules();
}

Value resource_schema(const Type& document) {
  Value definitions;
  const Value root = schema_of(document, "", definitions);
  Value schema = structural(root, definitions);
  Value& properties = schema["properties"];
  // These three are Kubernetes' own.
  properties["apiVersion"] = properties["kind"] = Value::map({{"type", "string"}});
  properties["metadata"] = Value::map({{"type", "object"}});
  schema["required"] = Value::list_of({"spec"});

  Value& conditions = properties["status"]["properties"]["conditions"];
  conditions["x-kubernetes-list-type"] = "map";
  conditions["x-kubernetes-list-map-keys"] = Value::list_of({"type"});
  return schema;
}

Value column(const char* name, const char* type, const char* path) {
  return Value::map({{"name", name}, {"type", type}, {"jsonPath", path}});
}

Value definition(const std::string& kind, const char* short_name, const Value& schema,
                 std::vector<Value> columns) {
  columns.insert(columns.begin(), column("Phase", "string", ".status.phase"));
  columns.push_back(column("Reason", "string", ".status.verdict.reason"));
  columns.push_back(column("Age", "date", ".metadata.creationTimestamp"));
  columns.emplace_back(column("Message", "string", ".status.message"))["priority"] = 1;
  const Value version = Value::map({{"name", "v1"},
                                    {"served", true},
                                    {"storage", true},
                                    {"subresources", Value::map({{"status", Value::map()}})},
                                    {"additionalPrinterColumns", Value::list(columns)},
                                    {"schema", Value::map({{"openAPIV3Schema", schema}})}});
  const std::string plural = lowercase(kind) + "s";
  const Value names = Value::map({{"kind", kind},
                                  {"listKind", kind + "List"},
                                  {"plural", plural},
                                  {"singular", lowercase(kind)},
                                  {"shortNames", Value::list_of({short_name})}});
  return Value::map({{"apiVersion", "apiextensions.k8s.io/v1"},
                     {"kind", "CustomResourceDefinition"},
                     {"metadata", Value::map({{"name", plural + ".muster.dev"}})},
                     {"spec", Value::map({{"group", "muster.dev"},
                                          {"scope", "Namespaced"},
                                          {"names", names},
                                          {"versions", Value::list({version})}})}});
}

}  // namespace

Value job_crd() {
  Value schema = resource_schema(type_of<TrainingJob>());
  adapt_job_spec(schema["properties"]["spec"]);
  forbid_changes(schema["properties"]["spec"], "job");
  return definition(
      "TrainingJob", "tj", schema,
      {column("Ready", "string", ".status.ready"), column("Step", "integer", ".status.step"),
       column("Restarts", "integer", ".status.restarts")});
}

Value sweep_crd() {
  Value schema = resource_schema(type_of<Sweep>());
  Value& spec = schema["properties"]["spec"];
  adapt_job_spec(spec["properties"]["job"]);
  make_open_object(spec["properties"]["space"]);
  forbid_changes(spec, "sweep");
  Value& status = schema["properties"]["status"]["properties"];
  make_open_object(status["best"]["properties"]["params"]);
  make_open_object(status["trials"]["items"]["properties"]["params"]);
  return definition("Sweep", "sw", schema,
                    {column("Ended", "string", ".status.ended"),
                     column("Best", "number", ".status.best.objective")});
}

}  // namespace muster
