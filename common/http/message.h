#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "common/os/network.h"
#include "common/text/text.h"

namespace muster {

// Names are in lowercase.
using Headers = std::map<std::string, std::string>;

struct HttpRequest {
  std::string method;
  std::string target;  // the path and query, as sent
  Headers headers = {};
  std::string body = {};

  // The decoded segments of the path: /v1/jobs is {"v1", "jobs"}.
  [[nodiscard]] Strings path() const;
  [[nodiscard]] std::map<std::string, std::string> query() const;
};

// Gives the next piece of a body: "" if there is none yet, and nothing at the end. It is asked
// again only when the client has taken the last piece, so a slow client costs no memory.
using BodySource = std::function<std::optional<std::string>()>;

struct HttpResponse {
  int status = 200;
  Headers headers = {};
  std::string body = {};
  BodySource stream = {};  // in place of `body`

  [[nodiscard]] bool ok() const { return status >= 200 && status < 300; }
};

HttpResponse json_response(int status, std::string body);
// An RFC 9457 problem document.
HttpResponse problem_response(int status, const std::string& detail, const std::string& fix = {});

struct Url {
  std::string scheme;
  Endpoint endpoint;
  std::string prefix;  // a path that all targets are under; no trailing slash

  static Url parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

std::string percent_encode(std::string_view text);
std::string percent_decode(std::string_view text);
// a=1&b=2
std::string encode_form(const std::map<std::string, std::string>& fields);
std::map<std::string, std::string> decode_form(std::string_view text);

}  // namespace muster
