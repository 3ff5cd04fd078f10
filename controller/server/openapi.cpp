#include "common/doc/json.h"
#include "controller/server/routes.h"

namespace muster {
namespace {

constexpr std::string_view kProblemSchema = R"({
  "type": "object",
  "description": "An RFC 9457 problem document.",
  "required": ["title", "status", "detail"],
  "properties": {
    "type": {"type": "string"},
    "title": {"type": "string"},
    "status": {"type": "integer"},
    "detail": {"type": "string"},
    "fix": {"type": "string"},
    "errors": {
      "type": "array",
      "description": "With 422, each thing that is wrong with the body.",
      "items": {
        "type": "object",
        "properties": {
          "field": {"type": "string"},
          "line": {"type": "integer"},
          "column": {"type": "integer"},
          "message": {"type": "string"},
          "fix": {"type": "string"}
        }
      }
    }
  }
})";

constexpr std::string_view kSecuritySchemes = R"({
  "owner": {"type": "http", "scheme": "bearer", "description": "The token in $MUSTER_HOME/token."},
  "leader": {"type": "http", "scheme": "bearer", "description": "The token in the job's directory."}
})";

// What any server may answer before a route is chosen, and what the tokens add.
constexpr const char* kRefusals =
    "What went wrong. Any route may answer 401 (no token, or a large body without one), 403 (a "
    "token that may not do this, or one sent in the clear to a server with TLS), 408 (a slow "
    "request), 413 or 431 (a large one), or 503 (too many connections, or a full disk).";

Value content_of(const std::vector<Content>& forms) {
  Value content = Value::map();
  for (const auto& form : forms) content[form.media_type]["schema"] = form.schema;
  return content;
}

Value parameters_of(const Route& route) {
  Value parameters = Value::list();
  if (contains(route.path, "{id}")) {
    parameters.items.push_back(Value::map({{"name", "id"},
                                           {"in", "path"},
                                           {"required", true},
                                           {"schema", Leaf<std::string>::schema()}}));
  }
  for (const auto& parameter : route.parameters) {
    parameters.items.push_back(Value::map({{"name", parameter.name},
                                           {"in", parameter.in_header ? "header" : "query"},
                                           {"description", parameter.doc},
                                           {"schema", parameter.schema}}));
  }
  return parameters;
}

Value operation_of(const Route& route) {
  Value operation = Value::map({{"operationId", route.name},
                                {"summary", route.summary},
                                {"parameters", parameters_of(route)},
                                {"security", Value::list()}});
  if (route.access != Access::Anyone) {
    const char* scheme = route.access == Access::Owner ? "owner" : "leader";
    operation["security"].items.push_back(Value::map({{scheme, Value::list()}}));
  }
  if (!route.accepts.empty()) {
    operation["requestBody"] =
        Value::map({{"required", route.needs_body}, {"content", content_of(route.accepts)}});
  }
  Value success = Value::map({{"description", "Done."}});
  if (!route.returns.empty()) success["content"] = content_of(route.returns);
  const Content problem{"application/problem+json",
                        Value::map({{"$ref", "#/components/schemas/Problem"}})};
  operation["responses"] = Value::map(
      {{std::to_string(route.status), success},
       {"default", Value::map({{"description", kRefusals}, {"content", content_of({problem})}})}});
  return operation;
}

}  // namespace

Value openapi_document(const std::vector<Route>& routes, Value schemas) {
  Value document = Value::map(
      {{"openapi", "3.1.0"}, {"info", Value::map({{"title", "muster"}, {"version", "v1"}})}});
  for (const Route& route : routes) {
    if (!route.in_openapi) continue;
    document["paths"][route.path][lowercase(route.method)] = operation_of(route);
  }
  schemas["Problem"] = parse_json(kProblemSchema);
  document["components"] = Value::map(
      {{"schemas", std::move(schemas)}, {"securitySchemes", parse_json(kSecuritySchemes)}});
  return document;
}

}  // namespace muster
