#include <map>
#include <string_view>

#include "controller/server/routes.h"

namespace muster {
namespace {

// Even if a job's text did become markup, it could run nothing and send the token nowhere.
constexpr const char* kContentPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

const char* media_type_of(std::string_view name) {
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".svg")) return "image/svg+xml";
  return "text/html; charset=utf-8";
}

HttpResponse file_response(std::string_view name) {
  static const std::map<std::string_view, std::string_view> files{
#include "dashboard_files.inc"
  };
  const auto found = files.find(name);
  if (found == files.end()) return problem_response(404, "the dashboard has no such file");
  return {200,
          {{"content-type", media_type_of(name)},
           {"content-security-policy", kContentPolicy},
           {"x-frame-options", "DENY"},
           {"cross-origin-opener-policy", "same-origin"},
           {"referrer-policy", "no-referrer"},
           // Modules of two releases must not be mixed.
           {"cache-control", "no-cache"}},
          std::string(found->second)};
}

}  // namespace

std::vector<Route> dashboard_routes() {
  const auto route = [](const char* path, HttpResponse (*handle)(const Call&)) {
    return Route{.method = "GET",
                 .path = path,
                 .access = Access::Anyone,
                 .handle = handle,
                 .in_openapi = false};
  };
  return {route("/", [](const Call&) { return file_response("index.html"); }),
          route("/assets/{id}", [](const Call& call) { return file_response(call.id); })};
}

}  // namespace muster
