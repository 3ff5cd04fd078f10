#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/os/fd.h"

namespace muster {

struct Endpoint {
  std::string host;
  int port = 0;

  // "host:80" or "[::1]:80". Without a default, the port is required.
  static Endpoint parse(std::string_view text, int default_port = -1);
  [[nodiscard]] std::string text() const;
};

// A port from the kernel, bound on every address but not listening. Nobody else is given it, yet a
// server that sets SO_REUSEADDR can listen on it, and again after a restart.
struct ReservedPort {
  Fd socket;
  int number = 0;
};
ReservedPort reserve_port();

std::string host_name();

}  // namespace muster
