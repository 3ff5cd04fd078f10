#include "common/os/network.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "common/error.h"
#include "common/text/text.h"

namespace muster {
namespace {

// Both families keep the port at the same offset, and all zeros is the wildcard address.
ReservedPort bind_anywhere(int family) {
  Fd fd(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1, off = 0;
  setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (family == AF_INET6) setsockopt(fd.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  sockaddr_in6 address{};
  address.sin6_family = family;
  socklen_t size = family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(fd.get(), generic, size) != 0 || getsockname(fd.get(), generic, &size) != 0) return {};
  return {std::move(fd), ntohs(address.sin6_port)};
}

}  // namespace

Endpoint Endpoint::parse(std::string_view text, int default_port) {
  const auto colon = text.rfind(':');
  const bool has_port = colon != std::string_view::npos && !text.ends_with(']');
  std::string_view host = has_port ? text.substr(0, colon) : text;
  const auto port = has_port ? parse_integer(text.substr(colon + 1)).value_or(-1) : default_port;
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (host.empty() || port < 0 || port > 65535 || (!bracketed && contains(host, ":"))) {
    throw Error(ErrorKind::Usage, formatted("`{}` is not a host and a port", text),
                "write HOST:PORT, such as 127.0.0.1:8470 or [::1]:8470");
  }
  return {std::string(host), static_cast<int>(port)};
}

std::string Endpoint::text() const {
  return contains(host, ":") ? formatted("[{}]:{}", host, port) : formatted("{}:{}", host, port);
}

ReservedPort reserve_port() {
  for (const int family : {AF_INET6, AF_INET}) {
    if (auto port = bind_anywhere(family); port.socket) return port;
  }
  throw system_error("reserve a port");
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace muster
