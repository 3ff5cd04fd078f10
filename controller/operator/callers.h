#pragma once

#include <map>
#include <mutex>

#include "backends/kubernetes/api.h"

namespace muster {

struct Permission {
  std::string verb;
  std::string name_space;  // empty: in all
  std::string group = "muster.dev";
  std::string resource = "trainingjobs";
  std::string subresource = {};
};

// Asks Kubernetes who bears a token and what they may do, and remembers answers for a few seconds.
class Callers {
 public:
  explicit Callers(KubernetesApi& api) : api_(api) {}

  bool is_known(const HttpRequest& request);
  bool may(const HttpRequest& request, const Permission& permission);

 private:
  // The status of a TokenReview.
  Value identify(const HttpRequest& request);
  Value review(const char* path, const Value& spec);

  KubernetesApi& api_;
  std::mutex mutex_;
  std::map<std::string, Value> answers_;  // by a hash of the question
  Instant forget_at_;
};

}  // namespace muster
