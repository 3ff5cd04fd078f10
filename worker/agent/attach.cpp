#include "worker/agent/attach.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/error.h"
#include "common/text/text.h"

namespace muster {
namespace {

constexpr Duration kTimeBetweenTries = 10ms;

// `use` is bind or connect.
Fd open_attach_socket(const std::string& job_id, int rank, int flags,
                      int (*use)(int, const sockaddr*, socklen_t)) {
  sockaddr_un name{.sun_family = AF_UNIX, .sun_path = {}};
  const std::size_t length = formatted("muster-attach-{}-{}", rank, job_id)
                                 .copy(name.sun_path + 1, sizeof name.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  Fd opened(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (use(opened.get(), reinterpret_cast<sockaddr*>(&name), size) != 0) opened.close();
  return opened;
}

}  // namespace

Fd listen_for_attach(const std::string& job_id, int rank) {
  Fd listener = open_attach_socket(job_id, rank, SOCK_NONBLOCK, bind);
  if (listener && listen(listener.get(), SOMAXCONN) != 0) listener.close();
  return listener;
}

bool is_peer_our_user(const Fd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

Fd connect_to_rank(const std::string& job_id, int rank) {
  Fd socket = open_attach_socket(job_id, rank, 0, connect);
  if (socket && !is_peer_our_user(socket)) {
    throw Error(ErrorKind::Forbidden,
                formatted("rank {} of {} is another user's", rank, printable(job_id)),
                "only the user that a job runs as can attach to it");
  }
  return socket;
}

void converse_with_rank(const Fd& socket) {
  std::string unsent;
  bool has_input = true, is_open = true;
  while (is_open) {
    Poller poller;
    poller.watch(has_input && unsent.empty() ? STDIN_FILENO : -1, [&] {
      has_input = read_some(STDIN_FILENO, unsent) != ReadResult::Closed;
      if (!has_input) shutdown(socket.get(), SHUT_WR);
    });
    poller.watch(socket.get(), [&] {
      std::string text;
      is_open =
          read_some(socket.get(), text) != ReadResult::Closed && write_all(STDOUT_FILENO, text);
    });
    poller.wait_until(now() + (unsent.empty() ? Duration(1min) : kTimeBetweenTries));
    if (unsent.empty()) continue;
    const ssize_t count =
        send(socket.get(), unsent.data(), unsent.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count > 0) unsent.erase(0, count);
  }
}

}  // namespace muster
