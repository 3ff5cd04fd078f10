#include "collectives/tcp.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <limits>
#include <memory>
#include <stdexcept>
#include <system_error>
#include <thread>

namespace muster::runtime {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using Addresses = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr auto kConnectTimeout = 10s;
constexpr auto kRedialInterval = 5ms;
constexpr auto kResolveInterval = 250ms;

[[noreturn]] void throw_errno(const char* what) {
  throw std::system_error(errno, std::generic_category(), what);
}

bool should_retry() { return errno == EAGAIN || errno == EINTR; }

void set_option(const Descriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

bool wait_for(const Descriptor& socket, short event, Deadline deadline) {
  pollfd events[] = {{socket.get(), event, 0}};
  return runtime::wait_for(events, deadline);
}

Endpoint endpoint_of(const Descriptor& socket, decltype(&getsockname) query) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  if (query(socket.get(), address, &length) != 0) throw_errno("cannot read a socket's address");
  char host[NI_MAXHOST];
  char port[NI_MAXSERV];
  const int error = getnameinfo(address, length, host, sizeof host, port, sizeof port,
                                NI_NUMERICHOST | NI_NUMERICSERV);
  if (error != 0) throw std::runtime_error(gai_strerror(error));
  return {host, static_cast<std::uint16_t>(std::stoi(port))};
}

// On failure these two return nothing and say why in `cause`.
Addresses resolve(const Endpoint& endpoint, std::string& cause) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  const int error =
      getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &first);
  if (error != 0) cause = gai_strerror(error);
  return {first, freeaddrinfo};
}

Descriptor connect_to_any(const Addresses& addresses, std::string& cause) {
  for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
    Descriptor socket(::socket(address->ai_family, SOCK_STREAM | kSocketFlags, 0));
    int error = 0;
    if (!socket || connect(socket.get(), address->ai_addr, address->ai_addrlen) != 0) error = errno;
    if (error == EINPROGRESS) {
      error = ETIMEDOUT;
      socklen_t length = sizeof error;
      if (wait_for(socket, POLLOUT, after(kConnectTimeout))) {
        getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &length);
      }
    }
    if (error == 0) {
      set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
      return socket;
    }
    cause = std::strerror(error);
  }
  return {};
}

[[noreturn]] void throw_unreachable(const Endpoint& endpoint, const std::string& cause) {
  throw std::runtime_error("cannot connect to " + to_string(endpoint) + ": " + cause);
}

// A zeroed address of either family means any interface and any port.
template <class Address>
bool bind_anywhere(const Descriptor& socket, sa_family_t family) {
  Address address{};
  std::memcpy(&address, &family, sizeof family);
  return bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace

std::string to_string(const Endpoint& endpoint) {
  const bool ipv6 = endpoint.host.find(':') != std::string::npos;
  return (ipv6 ? "[" + endpoint.host + "]" : endpoint.host) + ":" + std::to_string(endpoint.port);
}

bool is_loopback(const std::string& numeric_host) {
  return numeric_host == "::1" || numeric_host.starts_with("127.") ||
         numeric_host.starts_with("::ffff:127.");
}

Endpoint local_endpoint(const Descriptor& socket) { return endpoint_of(socket, getsockname); }

Endpoint remote_endpoint(const Descriptor& socket) { return endpoint_of(socket, getpeername); }

Descriptor listen_anywhere() {
  Descriptor listener(socket(AF_INET6, SOCK_STREAM | kSocketFlags, 0));
  if (listener) set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (!listener || !bind_anywhere<sockaddr_in6>(listener, AF_INET6)) {
    listener = Descriptor(socket(AF_INET, SOCK_STREAM | kSocketFlags, 0));
    if (!listener || !bind_anywhere<sockaddr_in>(listener, AF_INET)) throw_errno("cannot bind");
  }
  if (listen(listener.get(), SOMAXCONN) != 0) throw_errno("cannot listen");
  return listener;
}

Descriptor accept_before(const Descriptor& listener, Deadline deadline) {
  while (wait_for(listener, POLLIN, deadline)) {
    Descriptor socket(accept4(listener.get(), nullptr, nullptr, kSocketFlags));
    if (socket) return socket;
    if (!should_retry() && errno != ECONNABORTED) throw_errno("cannot accept a connection");
  }
  return {};
}

Descriptor dial(const Endpoint& endpoint) {
  std::string cause;
  Descriptor socket = connect_to_any(resolve(endpoint, cause), cause);
  if (!socket) throw_unreachable(endpoint, cause);
  return socket;
}

Descriptor dial_when_listening(const Endpoint& endpoint, Deadline deadline) {
  std::string cause;
  do {
    // A restarted pod's name moves to a new address, but DNS should not be asked every 5 ms.
    const Addresses addresses = resolve(endpoint, cause);
    const Deadline stale = std::min(deadline, after(kResolveInterval));
    do {
      if (Descriptor socket = connect_to_any(addresses, cause)) return socket;
      std::this_thread::sleep_for(kRedialInterval);
    } while (steady_clock::now() < stale);
  } while (steady_clock::now() < deadline);
  throw_unreachable(endpoint, cause);
}

void keep_alive(const Descriptor& socket) {
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 20);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 8);
}

bool wait_for(std::span<pollfd> events, Deadline deadline) {
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_clock::now());
    const auto wait = std::clamp<std::int64_t>(left.count(), 0, std::numeric_limits<int>::max());
    const int ready = poll(events.data(), events.size(), static_cast<int>(wait));
    if (ready >= 0) return ready > 0;
    if (errno != EINTR) throw_errno("cannot wait for a socket");
  }
}

bool send_some(const Descriptor& socket, std::span<const std::byte>& rest) {
  if (rest.empty()) return true;
  const ssize_t sent = send(socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
  if (sent < 0) return should_retry();
  rest = rest.subspan(static_cast<std::size_t>(sent));
  return true;
}

bool receive_some(const Descriptor& socket, std::span<std::byte>& rest) {
  if (rest.empty()) return true;
  const ssize_t received = recv(socket.get(), rest.data(), rest.size(), 0);
  if (received < 0) return should_retry();
  rest = rest.subspan(static_cast<std::size_t>(received));
  return received > 0;
}

bool send_all(const Descriptor& socket, std::span<const std::byte> bytes, Deadline deadline) {
  while (!bytes.empty()) {
    if (!wait_for(socket, POLLOUT, deadline) || !send_some(socket, bytes)) return false;
  }
  return true;
}

bool receive_all(const Descriptor& socket, std::span<std::byte> bytes, Deadline deadline) {
  while (!bytes.empty()) {
    if (!wait_for(socket, POLLIN, deadline) || !receive_some(socket, bytes)) return false;
  }
  return true;
}

}  // namespace muster::runtime
