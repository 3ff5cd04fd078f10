#include "common/http/private_wire.h"

#include <arpa/inet.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>

#include "common/error.h"
#include "common/os/environment.h"
#include "common/os/network.h"

namespace muster {
namespace {

// In the notation of /proc/net/tcp6, where IPv4 addresses are mapped.
constexpr std::string_view kAnyAddress = "00000000000000000000000000000000";
constexpr std::string_view kListening = "0A";

struct SocketEnd {
  in6_addr address = {};
  int port = 0;

  [[nodiscard]] bool is_ipv4() const { return IN6_IS_ADDR_V4MAPPED(&address); }
  [[nodiscard]] bool is_loopback() const {
    return is_ipv4() ? address.s6_addr[12] == 127 : IN6_IS_ADDR_LOOPBACK(&address);
  }
  [[nodiscard]] std::string in_proc() const {
    const auto& words = address.s6_addr32;
    return formatted("{:08X}{:08X}{:08X}{:08X}:{:04X}", words[0], words[1], words[2], words[3],
                     port);
  }
  [[nodiscard]] std::string text() const {
    std::array<char, INET6_ADDRSTRLEN> host{};
    inet_ntop(is_ipv4() ? AF_INET : AF_INET6, &address.s6_addr[is_ipv4() ? 12 : 0], host.data(),
              host.size());
    return Endpoint{host.data(), port}.text();
  }
};

SocketEnd end_of(int socket, decltype(&getpeername) get) {
  sockaddr_in6 found{};
  socklen_t size = sizeof found;
  if (get(socket, reinterpret_cast<sockaddr*>(&found), &size) != 0)
    throw Error(ErrorKind::Unavailable, system_error("reach the server").what());
  if (found.sin6_family == AF_INET6) return {found.sin6_addr, ntohs(found.sin6_port)};
  sockaddr_in narrow{};
  std::memcpy(&narrow, &found, sizeof narrow);
  SocketEnd end{.port = ntohs(narrow.sin_port)};
  end.address.s6_addr32[2] = htonl(0xffff);
  end.address.s6_addr32[3] = narrow.sin_addr.s_addr;
  return end;
}

// Who has accepted the connection, or else all who listen where it waits. The kernel lists
// listeners first, so one that is accepted in between is still seen.
std::set<uid_t> owners_of(const SocketEnd& server, const SocketEnd& client) {
  const std::string mapped = formatted("0000000000000000{:08X}", htonl(0xffff));
  const std::string port = formatted(":{:04X}", server.port);
  const std::string theirs = server.in_proc(), ours = client.in_proc();
  const Strings wildcards{std::string(kAnyAddress) + port,
                          server.is_ipv4() ? mapped + "00000000" + port : ""};
  std::set<uid_t> listeners;
  for (const auto& [table, prefix] :
       {std::pair("/proc/net/tcp", mapped), std::pair("/proc/net/tcp6", std::string())}) {
    std::ifstream lines(table);
    for (std::string line; std::getline(lines, line);) {
      if (!contains(line, port)) continue;
      std::string local, remote, state, skipped;
      uid_t owner = 0;
      ino_t inode = 0;  // A socket that no process has is shown as root's.
      std::istringstream(line) >> skipped >> local >> remote >> state >> skipped >> skipped >>
          skipped >> owner >> skipped >> inode;
      if (inode == 0) continue;
      local.insert(0, prefix);
      if (local == theirs && prefix + remote == ours) return {owner};
      if (state == kListening && (local == theirs || contains(wildcards, local)))
        listeners.insert(owner);
    }
  }
  return listeners;
}

std::string name_of_user(uid_t user) {
  passwd entry{}, *found = nullptr;
  std::array<char, 16384> room;
  getpwuid_r(user, &entry, room.data(), room.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(user);
}

bool is_trusted(uid_t user) {
  if (user == 0 || user == geteuid()) return true;
  const auto named = setting("MUSTER_SERVER_USER");
  return named && (*named == std::to_string(user) || *named == name_of_user(user));
}

}  // namespace

std::unique_ptr<Wire> make_private_wire(int socket) {
  const SocketEnd server = end_of(socket, getpeername), client = end_of(socket, getsockname);
  const bool is_here = server.is_loopback() || IN6_ARE_ADDR_EQUAL(&server.address, &client.address);
  const std::set<uid_t> owners = is_here ? owners_of(server, client) : std::set<uid_t>();
  if (const auto other = std::ranges::find_if_not(owners, is_trusted); other != owners.end()) {
    const std::string name = name_of_user(*other);
    throw Error(
        ErrorKind::Usage,
        formatted("{} belongs to the user {}, so no token was sent there", server.text(), name),
        formatted("use the port of your own server; if you do mean theirs, set "
                  "MUSTER_SERVER_USER={}",
                  name));
  }
  if (!owners.empty() || setting("MUSTER_ALLOW_PLAIN_HTTP") == "1") return make_plain_wire(socket);
  if (is_here) {
    throw Error(
        ErrorKind::Unavailable,
        formatted("cannot tell who listens on {}, so no token was sent there", server.text()),
        "use an https:// URL, or set MUSTER_ALLOW_PLAIN_HTTP=1 if you trust the port");
  }
  throw Error(ErrorKind::Usage,
              formatted("{} is another machine, and over plain HTTP anyone on the way could read "
                        "the token",
                        server.text()),
              "use an https:// URL or an SSH tunnel, or set MUSTER_ALLOW_PLAIN_HTTP=1 if you trust "
              "the network");
}

}  // namespace muster
