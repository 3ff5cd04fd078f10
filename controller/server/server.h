#pragma once

#include "common/http/wire.h"
#include "common/os/files.h"
#include "common/os/network.h"

namespace muster {

// The owner's token is made on first use.
inline fs::path owner_token_path(const fs::path& home) { return home / "token"; }

struct ServerOptions {
  fs::path home;
  Endpoint listen;
  std::string report_to;  // for its jobs' leaders; if empty, it is where it listens
  std::size_t max_connections;
  WireMaker tls;
};

// `muster serve`, until SIGTERM or SIGINT. `on_listening` is told the address that it got. Throws
// ErrorKind::Conflict if another server has the home.
void run_server(const ServerOptions& options,
                const std::function<void(const Endpoint&)>& on_listening);

}  // namespace muster
