#include "worker/agent/rank_socket.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/codec.h"
#include "common/crypto.h"

namespace muster {
namespace {

constexpr std::size_t kLongestMessage = 64 << 10;
constexpr std::size_t kLongestMetricName = 100;
constexpr std::size_t kMostClients = 2048;
constexpr int kReadsInTurn = 8;

// An abstract socket has no file permissions, and any user of the machine can connect to it.
bool is_our_user(const Fd& client) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(client.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == geteuid() || geteuid() == 0);
}

}  // namespace

std::optional<Progress> parse_rank_message(std::string_view line) {
  try {
    Value message = parse_json(line);
    if (!message.is(Value::Kind::Map) || message["v"].text != "1") return std::nullopt;
    std::erase_if(message["metrics"].members, [](const Member& metric) {
      return !metric.value.is(Value::Kind::Number) || metric.key.size() > kLongestMetricName;
    });
    return from_value<Progress>(message);
  } catch (const Error&) {
    return std::nullopt;
  }
}

RankSocket::RankSocket(OnProgress on_progress)
    : on_progress_(std::move(on_progress)),
      address_("@muster-" + random_name(20)),
      listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  sockaddr_un name{.sun_family = AF_UNIX, .sun_path = {}};
  address_.copy(name.sun_path + 1, address_.size() - 1, 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + address_.size());
  if (bind(listener_.get(), reinterpret_cast<sockaddr*>(&name), size) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    throw system_error("open a socket for the ranks");
  }
}

void RankSocket::watch(Poller& poller) {
  clients_.remove_if([](const Client& client) { return !client.socket; });
  poller.watch(listener_.get(), [this] { accept_clients(); });
  for (auto& client : clients_) {
    poller.watch(client.socket.get(), [this, &client] { read_from(client); });
  }
}

void RankSocket::drain() {
  accept_clients();
  for (auto& client : clients_) read_from(client);
}

void RankSocket::accept_clients() {
  while (Fd client{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)}) {
    if (is_our_user(client) && clients_.size() < kMostClients)
      clients_.push_back({std::move(client)});
  }
}

void RankSocket::read_from(Client& client) {
  std::string& text = client.unfinished;
  for (int turn = 0; turn < kReadsInTurn && client.socket; ++turn) {
    const ReadResult result = read_some(client.socket.get(), text);
    std::size_t start = 0;
    for (auto end = text.find('\n'); end != std::string::npos; end = text.find('\n', start)) {
      if (const auto progress = parse_rank_message({&text[start], end - start})) {
        on_progress_(*progress);
      }
      start = end + 1;
    }
    text.erase(0, start);
    // The rest of an overlong line then fails to parse, and the next one is read as usual.
    if (text.size() > kLongestMessage) text.clear();
    if (result == ReadResult::Closed) client.socket.close();
    if (result == ReadResult::Empty) return;
  }
}

}  // namespace muster
