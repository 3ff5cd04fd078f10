#include "common/os/interfaces.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <array>
#include <memory>

#include "common/os/fd.h"

namespace muster {
namespace {

using Resolved = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Resolved look_up(const std::string& host) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_DGRAM;
  hints.ai_flags = AI_NUMERICSERV;
  addrinfo* found = nullptr;
  return {getaddrinfo(host.c_str(), "9", &hints, &found) == 0 ? found : nullptr, freeaddrinfo};
}

std::string numeric(const sockaddr* address) {
  std::array<char, NI_MAXHOST> text{};
  const socklen_t size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

}  // namespace

std::vector<InterfaceAddress> own_addresses() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  std::vector<InterfaceAddress> found;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family) continue;
      const std::string address = numeric(entry->ifa_addr);
      if ((entry->ifa_flags & IFF_UP) == 0 || address.starts_with("fe80:")) continue;
      found.push_back({entry->ifa_name, address, (entry->ifa_flags & IFF_LOOPBACK) != 0});
    }
  }
  return found;
}

Strings resolve(const std::string& host) {
  Strings addresses;
  const Resolved found = look_up(host);
  for (const addrinfo* entry = found.get(); entry != nullptr; entry = entry->ai_next) {
    addresses.push_back(numeric(entry->ai_addr));
  }
  return addresses;
}

std::string interface_towards(const std::string& host) {
  const Resolved found = look_up(host);
  for (const addrinfo* entry = found.get(); entry != nullptr; entry = entry->ai_next) {
    // Connecting a datagram socket chooses the route, and sends nothing.
    const Fd probe(socket(entry->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sockaddr_storage storage{};
    auto* source = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    if (connect(probe.get(), entry->ai_addr, entry->ai_addrlen) != 0 ||
        getsockname(probe.get(), source, &size) != 0) {
      continue;
    }
    for (const auto& own : own_addresses()) {
      if (own.address == numeric(source)) return own.interface;
    }
  }
  return {};
}

bool is_loopback(const std::string& host) {
  return host.starts_with("127.") || host == "::1" || host == "localhost";
}

}  // namespace muster
