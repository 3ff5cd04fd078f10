#include "base/unix_socket.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstddef>
#include <cstring>

namespace muster::runtime {
namespace {

Descriptor open_socket(const std::string& name, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{};
  if (name.empty() || name.size() > sizeof address.sun_path) return {};
  address.sun_family = AF_UNIX;
  name.copy(address.sun_path, name.size());
  if (name.front() == '@') address.sun_path[0] = '\0';
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size());

  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), length) != 0) return {};
  return socket;
}

struct FlatBuffer {
  char byte = '\n';
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
};

}  // namespace

Descriptor listen_at(const std::string& name) {
  Descriptor listener = open_socket(name, bind);
  if (!listener || listen(listener.get(), SOMAXCONN) != 0) return {};
  return listener;
}

Descriptor connect_to(const std::string& name) { return open_socket(name, connect); }

bool is_of_this_user(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

bool send_descriptor(const Descriptor& socket, const Descriptor& file) {
  FlatBuffer flat;
  cmsghdr* rights = CMSG_FIRSTHDR(&flat.message);
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  const int number = file.get();
  std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  return sendmsg(socket.get(), &flat.message, MSG_NOSIGNAL) == 1;
}

Descriptor receive_descriptor(const Descriptor& socket) {
  FlatBuffer flat;
  if (recvmsg(socket.get(), &flat.message, MSG_CMSG_CLOEXEC) != 1) return {};
  const cmsghdr* rights = CMSG_FIRSTHDR(&flat.message);
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return {};
  int number = -1;
  std::memcpy(&number, CMSG_DATA(rights), sizeof number);
  return Descriptor(number);
}

}  // namespace muster::runtime
