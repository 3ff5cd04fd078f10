// The way to an https server through a proxy. TLS stays end to end.
#pragma once

#include <optional>

#include "common/http/message.h"
#include "common/http/wire.h"
#include "common/os/environment.h"
#include "common/os/time.h"

namespace muster {

struct Proxy {
  std::string scheme;  // http, https or socks5
  Endpoint endpoint;
  std::string user = {}, password = {};

  // `source` names the setting in errors, which never show the URL: it may hold a password.
  static Proxy parse(std::string_view url, std::string_view source);
};

// By HTTPS_PROXY and NO_PROXY, as kubectl reads them. This machine is always reached directly.
std::optional<Proxy> proxy_from(const Environment& environment, const Endpoint& server);

// Has the proxy at the other end of `wire` connect it to `server`. It waits on `socket`.
void open_tunnel(const Proxy& proxy, const Endpoint& server, Wire& wire, int socket,
                 Duration timeout);

}  // namespace muster
