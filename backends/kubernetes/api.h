#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "backends/kubernetes/kubeconfig.h"
#include "common/doc/value.h"
#include "common/error.h"

namespace muster {

// The API server's own refusal.
class ApiError : public Error {
 public:
  ApiError(int code, const std::string& message);
  [[nodiscard]] int code() const { return code_; }

 private:
  int code_;
};

struct Resource {
  const char* root;
  const char* plural;

  // An empty namespace is all of them.
  [[nodiscard]] std::string path(const std::string& name_space, const std::string& name = {}) const;
};
constexpr Resource kJobs{"/apis/muster.dev/v1", "trainingjobs"};
constexpr Resource kSweeps{"/apis/muster.dev/v1", "sweeps"};
constexpr Resource kPods{"/api/v1", "pods"};
constexpr Resource kServices{"/api/v1", "services"};
constexpr Resource kSecrets{"/api/v1", "secrets"};
constexpr Resource kClaims{"/api/v1", "persistentvolumeclaims"};
constexpr Resource kStorageClasses{"/apis/storage.k8s.io/v1", "storageclasses"};
constexpr Resource kEvents{"/api/v1", "events"};
constexpr Resource kVolcanoGroups{"/apis/scheduling.volcano.sh/v1beta1", "podgroups"};
constexpr Resource kCoschedulingGroups{"/apis/scheduling.x-k8s.io/v1alpha1", "podgroups"};
constexpr Resource kLeases{"/apis/coordination.k8s.io/v1", "leases"};

struct Permission {
  std::string verb;
  std::string name_space;  // empty: in all
  std::string group = "muster.dev";
  std::string resource = "trainingjobs";
  std::string subresource = {};
};

using Query = std::map<std::string, std::string>;

// For any number of threads. Calls throw ApiError, or ErrorKind::Unavailable if there is no answer.
class KubernetesApi {
 public:
  explicit KubernetesApi(ClusterAccess access, Duration timeout = 30s)
      : access_(std::move(access)), timeout_(timeout) {}

  [[nodiscard]] const ClusterAccess& access() const { return access_; }
  [[nodiscard]] std::int64_t writes() const { return writes_; }

  // Nothing if it does not exist.
  std::optional<Value> get(const std::string& path);
  // Nothing if it exists already. Unknown fields are refused.
  std::optional<Value> create(const std::string& collection, const Value& object);
  Value replace(const std::string& path, const Value& object);
  // A JSON merge patch. These two do nothing if the object is gone.
  void patch(const std::string& path, const Value& changes);
  void remove(const std::string& path, const Value& options = Value::map());

  // Page by page. Returns the list's resourceVersion.
  std::string list(const std::string& collection, Query query,
                   const std::function<void(Value&)>& each);
  // Until the server ends it, or `sink` does. Silence for `longest_pause` is an error.
  void stream(const std::string& target, const BodySink& sink, Duration longest_pause);

 private:
  HttpResponse send(HttpRequest request, const BodySink& sink = {}, Duration longest_pause = 0s);
  Value call(const std::string& method, const std::string& target, const Value& body = {});
  Credentials credentials(bool refused);

  ClusterAccess access_;
  Duration timeout_;
  std::atomic<std::int64_t> writes_{0};
  std::mutex mutex_;
  std::optional<Credentials> credentials_;
  std::vector<std::unique_ptr<HttpClient>> idle_clients_;
};

}  // namespace muster
