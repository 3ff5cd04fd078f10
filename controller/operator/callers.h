#pragma once

#include <map>
#include <mutex>

#include "backends/kubernetes/api.h"

namespace muster {

// Asks Kubernetes who bears a token and what they may do, and remembers answers for a few seconds.
class Callers {
 public:
  explicit Callers(KubernetesApi& api) : api_(api) {}

  bool is_known(const std::string& token);
  bool may(const std::string& token, const Permission& permission);

 private:
  // The status of a TokenReview.
  Value identify(const std::string& token);
  Value review(const char* path, const Value& spec);

  KubernetesApi& api_;
  std::mutex mutex_;
  std::map<std::string, Value> answers_;  // by a hash of the question
  Instant forget_at_;
};

}  // namespace muster
