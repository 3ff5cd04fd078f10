#include "backends/kubernetes/api.h"

#include "common/doc/json.h"
#include "common/http/tls.h"

namespace muster {
namespace {

constexpr const char* kPageSize = "200";

ErrorKind kind_of(int code) {
  if (code == 404) return ErrorKind::NotFound;
  if (code == 409) return ErrorKind::Conflict;
  return code >= 500 || code == 429 || code == 410 ? ErrorKind::Unavailable : ErrorKind::Usage;
}

std::string message_in(const HttpResponse& response) {
  try {
    if (std::string message = parse_json(response.body).get("message").text; !message.empty())
      return message;
  } catch (const Error&) {
    // Not a Status, as when the resource's type is unknown.
  }
  return formatted("HTTP {}: {}", response.status, shorten(printable(trim(response.body)), 200));
}

}  // namespace

ApiError::ApiError(int code, const std::string& message)
    : Error(kind_of(code), message, code == 401 ? "log in to the cluster again" : ""),
      code_(code) {}

std::string Resource::path(const std::string& name_space, const std::string& name) const {
  return formatted("{}{}/{}{}", root,
                   name_space.empty() ? "" : "/namespaces/" + percent_encode(name_space), plural,
                   name.empty() ? "" : "/" + percent_encode(name));
}

Credentials KubernetesApi::credentials(bool refused) {
  const std::lock_guard lock(mutex_);
  if (refused || !credentials_ || wall_clock() >= credentials_->valid_until) {
    Credentials fresh = fetch_credentials(access_);
    if (credentials_ && fresh.tls.certificate != credentials_->tls.certificate)
      idle_clients_.clear();
    credentials_ = std::move(fresh);
  }
  return *credentials_;
}

HttpResponse KubernetesApi::send(HttpRequest request, const BodySink& sink,
                                 Duration longest_pause) {
  if (request.method != "GET") ++writes_;
  request.headers["user-agent"] = "muster";  // which is also its name in managedFields
  for (bool refused = false;; refused = true) {
    const Credentials own = credentials(refused);
    if (!own.token.empty()) request.headers["authorization"] = "Bearer " + own.token;
    std::unique_ptr<HttpClient> client;
    if (const std::lock_guard lock(mutex_); !sink && !idle_clients_.empty()) {
      client = std::move(idle_clients_.back());
      idle_clients_.pop_back();
    }
    // cpprestsdk would keep in memory all that a slow sink has not yet taken.
    const bool is_plain = access_.server.scheme == "http";
    const auto make_client = sink || is_plain ? make_private_client : make_tls_client;
    if (!client) client = make_client(access_.server, timeout_, own.tls, longest_pause);
    HttpResponse response = client->send(request, sink);
    if (response.status == 401 && !refused) continue;  // The token may have been rotated.
    if (const std::lock_guard lock(mutex_); !sink) idle_clients_.push_back(std::move(client));
    if (!response.ok()) throw ApiError(response.status, message_in(response));
    return response;
  }
}

Value KubernetesApi::call(const std::string& method, const std::string& target, const Value& body) {
  HttpRequest request{method, target};
  if (!body.is(Value::Kind::Null)) {
    request.body = write_json(body);
    request.headers["content-type"] =
        method == "PATCH" ? "application/merge-patch+json" : "application/json";
  }
  return parse_json(send(std::move(request)).body);
}

std::optional<Value> KubernetesApi::get(const std::string& path) {
  try {
    return call("GET", path);
  } catch (const ApiError& error) {
    if (error.code() != 404) throw;
    return std::nullopt;
  }
}

std::optional<Value> KubernetesApi::create(const std::string& collection, const Value& object) {
  try {
    return call("POST", collection + "?fieldValidation=Strict", object);
  } catch (const ApiError& error) {
    // A race over a quota's bookkeeping is a conflict too.
    if (error.code() != 409 || !contains(error.what(), "already exists")) throw;
    return std::nullopt;
  }
}

Value KubernetesApi::replace(const std::string& path, const Value& object) {
  return call("PUT", path, object);
}

void KubernetesApi::patch(const std::string& path, const Value& changes) {
  try {
    call("PATCH", path, changes);
  } catch (const ApiError& error) {
    if (error.code() != 404) throw;
  }
}

void KubernetesApi::remove(const std::string& path, const Value& options) {
  try {
    call("DELETE", path, options);
  } catch (const ApiError& error) {
    if (error.code() != 404) throw;
  }
}

std::string KubernetesApi::list(const std::string& collection, Query query,
                                const std::function<void(Value&)>& each) {
  for (query["limit"] = kPageSize;;) {
    Value page = call("GET", collection + "?" + encode_form(query));
    for (Value& item : page["items"].items) each(item);
    query["continue"] = page.get("metadata").get("continue").text;
    if (query["continue"].empty()) return page.get("metadata").get("resourceVersion").text;
  }
}

void KubernetesApi::stream(const std::string& target, const BodySink& sink,
                           Duration longest_pause) {
  send({"GET", target}, sink, longest_pause);
}

}  // namespace muster
