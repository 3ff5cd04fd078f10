// The REST API's routes, declared once for the router and for the OpenAPI document.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/doc/reflect.h"
#include "common/http/message.h"

namespace muster {

enum class Access { Anyone, Owner, Leader };

struct Parameter {
  std::string name;
  std::string doc;
  Value schema;
  bool in_header = false;
};

struct Content {
  std::string media_type = {};  // empty: none
  Value schema = {};
};

struct Call {
  const HttpRequest& request;
  std::string id;  // the path's {id}
  std::map<std::string, std::string> query;

  // These throw ErrorKind::Usage, naming the parameter.
  template <class T>
  [[nodiscard]] std::optional<T> parameter(const std::string& name) const {
    T value{};
    return read_parameter(name, type_of<T>(), &value) ? std::optional(value) : std::nullopt;
  }
  [[nodiscard]] bool flag(const std::string& name) const { return parameter<bool>(name) == true; }
  [[nodiscard]] std::optional<int> count(const std::string& name, int least, int most) const;

 private:
  bool read_parameter(const std::string& name, const Type& type, void* into) const;
};

struct Route {
  std::string method;
  std::string path;  // may hold one {id}
  std::string name;
  std::string summary;
  Access access = Access::Owner;
  std::vector<Parameter> parameters = {};
  std::vector<Content> accepts = {};
  bool needs_body = true;  // if it accepts one
  int status = 200;
  std::vector<Content> returns = {};
  std::function<HttpResponse(const Call&)> handle;
  bool in_openapi = true;
};

// Whether the request may use the route for that job. If not, the refusal. It is not asked about
// routes that are open to anyone.
using Guard =
    std::function<std::optional<HttpResponse>(const HttpRequest&, Access, const std::string& id)>;

// Finds the route, and turns an exception into a problem document.
HttpResponse dispatch(const std::vector<Route>& routes, const Guard& guard,
                      const HttpRequest& request);

// `schemas` are those that the routes refer to under #/components/schemas/.
Value openapi_document(const std::vector<Route>& routes, Value schemas);

// The dashboard's page and its assets, which are built in. They hold nothing of any job.
std::vector<Route> dashboard_routes();

// Of a query parameter that is on or off.
Value flag_schema();

// Empty if there is none.
std::string bearer_token(const HttpRequest& request);

}  // namespace muster
