#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "common/http/message.h"
#include "common/http/proxy.h"
#include "common/os/time.h"

namespace muster {

// Takes a body piece by piece. Returning false hangs up.
using BodySink = std::function<bool(std::string_view)>;

// Talks to one server, from one thread at a time. It follows no redirect.
class HttpClient {
 public:
  virtual ~HttpClient() = default;

  // Throws ErrorKind::Unavailable if no whole response arrives, or the server is silent for longer
  // than the time-out. With a sink, a successful response's body goes there as it arrives, and may
  // pause for any length of time.
  virtual HttpResponse send(const HttpRequest& request, const BodySink& sink) = 0;
  HttpResponse send(const HttpRequest& request) { return send(request, {}); }
};

// Plain HTTP only.
std::unique_ptr<HttpClient> make_beast_client(const Url& server, Duration timeout);

// The first three are in PEM.
struct TlsOptions {
  std::string authority = {};  // trusted in place of the system's
  std::string certificate = {};
  std::string key = {};
  bool insecure = false;
  std::string server_name = {};     // that its certificate has, if not the URL's host
  std::optional<Proxy> proxy = {};  // in place of HTTPS_PROXY's

  [[nodiscard]] std::optional<Proxy> proxy_to(const Url& server) const {
    if (server.scheme != "https") return std::nullopt;
    return proxy ? proxy : proxy_from(current_environment(), server.endpoint);
  }
};

// cpprestsdk's, where the build has it and it can reach `server`; otherwise Beast's. The static
// agent cannot link it. Unless `longest_pause` is zero, a body that is streamed may not pause
// longer.
std::unique_ptr<HttpClient> make_tls_client(const Url& server, Duration timeout,
                                            const TlsOptions& tls, Duration longest_pause);

}  // namespace muster
