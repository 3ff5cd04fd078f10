#include "controller/operator/callers.h"

#include "common/crypto.h"
#include "common/doc/json.h"

namespace muster {
namespace {

constexpr Duration kRemembered = 10s;

}  // namespace

Value Callers::review(const char* path, const Value& spec) {
  const std::string question = sha256(write_json(spec));
  {
    const std::lock_guard lock(mutex_);
    if (now() >= forget_at_) {
      answers_.clear();
      forget_at_ = now() + kRemembered;
    }
    if (const auto known = answers_.find(question); known != answers_.end()) return known->second;
  }
  try {
    Value answer = api_.create(path, Value::map({{"spec", spec}})).value_or(Value()).get("status");
    const std::lock_guard lock(mutex_);
    return answers_[question] = std::move(answer);
  } catch (const ApiError& error) {
    throw Error(ErrorKind::Unavailable,
                formatted("the operator cannot check callers: {}", error.what()),
                "let it create TokenReviews and SubjectAccessReviews");
  }
}

Value Callers::identify(const std::string& token) {
  if (token.empty()) return {};
  return review("/apis/authentication.k8s.io/v1/tokenreviews", Value::map({{"token", token}}));
}

bool Callers::is_known(const std::string& token) {
  return identify(token).get("authenticated").text == "true";
}

bool Callers::may(const std::string& token, const Permission& permission) {
  const Value identity = identify(token);
  if (identity.get("authenticated").text != "true") return false;
  const Value& user = identity.get("user");
  const Value spec =
      Value::map({{"user", user.get("username")},
                  {"uid", user.get("uid")},
                  {"groups", user.get("groups")},
                  {"extra", user.get("extra")},
                  {"resourceAttributes", Value::map({{"verb", permission.verb},
                                                     {"namespace", permission.name_space},
                                                     {"group", permission.group},
                                                     {"resource", permission.resource},
                                                     {"subresource", permission.subresource}})}});
  return review("/apis/authorization.k8s.io/v1/subjectaccessreviews", spec).get("allowed").text ==
         "true";
}

}  // namespace muster
