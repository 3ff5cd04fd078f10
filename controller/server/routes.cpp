#include "controller/server/routes.h"

#include <algorithm>

#include "common/doc/json.h"
#include "common/doc/problem.h"

namespace muster {
namespace {

// The {id}, or "" for a route without one.
std::optional<std::string> match(const Route& route, const Strings& path) {
  const Strings pattern = split(route.path.substr(1), '/');
  if (pattern.size() != path.size()) return std::nullopt;
  std::string id;
  for (std::size_t i = 0; i < path.size(); ++i) {
    if (pattern[i] == "{id}") {
      id = path[i];
    } else if (pattern[i] != path[i]) {
      return std::nullopt;
    }
  }
  return id;
}

// A misspelled filter would otherwise return everything.
void refuse_unknown_parameters(const Route& route, const Call& call) {
  Strings known;
  for (const auto& parameter : route.parameters) {
    if (!parameter.in_header) known.push_back(parameter.name);
  }
  for (const auto& [name, value] : call.query) {
    if (contains(known, name)) continue;
    throw Error(ErrorKind::Usage, "unknown query parameter " + Value(name).describe(),
                known.empty() ? "this route takes none" : "this route takes " + join(known, ", "));
  }
}

HttpResponse invalid_document(const InvalidDocument& error) {
  HttpResponse response = problem_response(422, error.what());
  Value problem = parse_json(response.body);
  problem["errors"] = Value::list();
  for (const auto& it : error.problems()) {
    problem["errors"].items.push_back(Value::map({{"field", it.field},
                                                  {"line", it.at.line},
                                                  {"column", it.at.column},
                                                  {"message", it.what},
                                                  {"fix", it.fix}}));
  }
  response.body = write_json(problem) + "\n";
  return response;
}

int status_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::Usage: return 400;
    case ErrorKind::Forbidden: return 403;
    case ErrorKind::NotFound: return 404;
    case ErrorKind::Conflict: return 409;
    case ErrorKind::Unavailable: return 503;
    case ErrorKind::System: break;
  }
  return 500;
}

HttpResponse route_request(const std::vector<Route>& routes, const Guard& guard,
                           const HttpRequest& request) {
  const Strings path = request.path();
  Strings allowed;
  for (const Route& route : routes) {
    const auto id = match(route, path);
    if (!id) continue;
    allowed.push_back(route.method);
    if (route.method != (request.method == "HEAD" ? "GET" : request.method)) continue;
    const bool is_open = route.access == Access::Anyone;
    if (auto refusal = is_open ? std::nullopt : guard(request, route.access, *id))
      return std::move(*refusal);
    const Call call{request, *id, request.query()};
    if (!is_open) refuse_unknown_parameters(route, call);
    return route.handle(call);
  }
  if (allowed.empty()) return problem_response(404, "there is no such route", "see /openapi.json");
  HttpResponse response = problem_response(405, "this route takes " + join(allowed, ", "));
  response.headers["allow"] = join(allowed, ", ");
  return response;
}

}  // namespace

bool Call::read_parameter(const std::string& name, const Type& type, void* into) const {
  const auto found = query.find(name);
  if (found == query.end()) return false;
  // ?follow, ?follow=1 and ?follow=true are the same.
  std::string text = found->second;
  if (&type == &type_of<bool>())
    text = text.empty() || text == "1" ? "true" : text == "0" ? "false" : text;
  try {
    type.read(text, into);
  } catch (const Error& error) {
    throw Error(ErrorKind::Usage, formatted("`{}`: {}", name, error.what()), error.fix());
  }
  return true;
}

Value flag_schema() {
  const Value shorthand =
      Value::map({{"type", "string"}, {"enum", Value::list_of({"", "0", "1"})}});
  return Value::map({{"anyOf", Value::list({Leaf<bool>::schema(), shorthand})}});
}

std::optional<int> Call::count(const std::string& name, int least, int most) const {
  const auto number = parameter<int>(name);
  if (number && (*number < least || *number > most)) {
    throw Error(ErrorKind::Usage, formatted("`{}` is out of range", name),
                formatted("use a number from {} to {}", least, most));
  }
  return number;
}

HttpResponse dispatch(const std::vector<Route>& routes, const Guard& guard,
                      const HttpRequest& request) {
  try {
    return route_request(routes, guard, request);
  } catch (const InvalidDocument& error) {
    return invalid_document(error);
  } catch (const Error& error) {
    return problem_response(status_of(error.kind()), error.what(), error.fix());
  }
}

std::string bearer_token(const HttpRequest& request) {
  const auto header = request.headers.find("authorization");
  if (header == request.headers.end() || !lowercase(header->second).starts_with("bearer "))
    return {};
  return std::string(trim(std::string_view(header->second).substr(7)));
}

}  // namespace muster
