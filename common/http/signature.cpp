#include "common/http/signature.h"

#include "common/crypto.h"
#include "common/os/environment.h"

namespace muster {
namespace {

std::string header(const Headers& headers, const char* name) {
  return lookup(headers, name).value_or("");
}

std::string proof(const HttpRequest& request, std::string_view key) {
  return "Muster-HMAC " +
         hmac_sha256(key, formatted("request\n{}\n{}\n{}\n{}", request.method, request.target,
                                    header(request.headers, "muster-nonce"), request.body));
}

std::string head_proof(const HttpRequest& request, const std::string& length,
                       std::string_view key) {
  return hmac_sha256(key, formatted("head\n{}\n{}\n{}\n{}", request.method, request.target,
                                    header(request.headers, "muster-nonce"), length));
}

std::string proof(const HttpResponse& response, const HttpRequest& request, std::string_view key) {
  return hmac_sha256(key, formatted("response\n{}\n{}\n{}", response.status,
                                    header(request.headers, "authorization"), response.body));
}

}  // namespace

void sign(HttpRequest& request, std::string_view key) {
  request.headers["muster-nonce"] = random_name(20);
  request.headers["authorization"] = proof(request, key);
  if (request.body.empty()) return;
  request.headers["muster-head-signature"] =
      head_proof(request, std::to_string(request.body.size()), key);
}

bool has_signed_head(const HttpRequest& head, std::string_view key) {
  return same_secret(header(head.headers, "muster-head-signature"),
                     head_proof(head, header(head.headers, "content-length"), key));
}

bool is_signed(const HttpRequest& request, std::string_view key) {
  return same_secret(header(request.headers, "authorization"), proof(request, key));
}

void sign(HttpResponse& response, const HttpRequest& request, std::string_view key) {
  response.headers["muster-signature"] = proof(response, request, key);
}

bool is_signed(const HttpResponse& response, const HttpRequest& request, std::string_view key) {
  return same_secret(header(response.headers, "muster-signature"), proof(response, request, key));
}

}  // namespace muster
