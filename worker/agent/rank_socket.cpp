#include "worker/agent/rank_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "common/crypto.h"
#include "common/doc/codec.h"
#include "common/sequences.h"
#include "common/text/pattern.h"
#include "common/text/whole_lines.h"
#include "worker/agent/vitals.h"

namespace muster {
namespace {

constexpr std::size_t kLongestMessage = 256 << 10;
constexpr std::size_t kMostClients = 2048;
constexpr int kMessageReadsInTurn = 8;

// Python's json writes these, and a C++ program's writes null.
std::string with_nulls(std::string_view line) {
  static const RE2 not_finite(R"((: *)(?:NaN|-?Infinity)( *[,}]))", kOnBytes);
  std::string text(line);
  RE2::GlobalReplace(&text, not_finite, R"(\1null\2)");
  return text;
}

}  // namespace

std::optional<ProcessSnapshot> parse_snapshot(std::string_view line) {
  try {
    const Value message = parse_json(line);
    if (message.get("v").text != "1") return std::nullopt;
    return from_value<ProcessSnapshot>(message.get("probe"));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Progress> parse_rank_message(std::string_view line) {
  try {
    Value message = parse_json(
        contains(line, "NaN") || contains(line, "Infinity") ? with_nulls(line) : std::string(line));
    if (!message.is(Value::Kind::Map) || message["v"].text != "1") return std::nullopt;
    Strings not_finite;
    std::erase_if(message["metrics"].members, [&](const Member& metric) {
      if (metric.value.is(Value::Kind::Null)) not_finite.push_back(metric.key);
      return !metric.value.is(Value::Kind::Number) || metric.key.size() > kLongestMetricName;
    });
    auto progress = from_value<Progress>(message);
    append(progress.not_finite, not_finite);
    std::erase_if(progress.not_finite, [](auto& name) { return name.size() > kLongestMetricName; });
    progress.unreadable.clear();
    return progress;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string RankSocket::new_address() { return "@muster-" + random_name(20); }

RankSocket::RankSocket(OnProgress on_progress, OnProbe on_probe, std::string address)
    : on_progress_(std::move(on_progress)),
      on_probe_(std::move(on_probe)),
      address_(std::move(address)),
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

// An abstract socket has no file permissions, and any user of the machine can connect to it. Under
// root, a job may go on as another user, whose process may be gone by the time that we look.
std::optional<pid_t> RankSocket::process_of_job(const Fd& client) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(client.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  if (peer.uid == geteuid()) return peer.pid;
  if (is_our_descendant(peer.pid)) {
    other_users_.insert(peer.uid);
    return peer.pid;
  }
  const bool has_gone = peer.pid > 0 && read_vital_signs(peer.pid).state == '?';
  return has_gone && other_users_.contains(peer.uid) ? std::optional(peer.pid) : std::nullopt;
}

void RankSocket::accept_clients() {
  while (Fd client{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)}) {
    const auto pid = process_of_job(client);
    if (!pid || clients_.size() >= kMostClients) continue;
    // Each report has a connection of its own, and the last may have been empty when it came.
    for (Client& earlier : clients_) {
      if (earlier.pid == *pid && !earlier.is_probe) read_from(earlier);
    }
    // At once, so that a value that is logged and then printed is first heard from its library.
    read_from(clients_.emplace_back(Client{std::move(client), *pid}));
    if (!clients_.back().socket) clients_.pop_back();
  }
}

// The rank waits for the answer, so that it never writes to a pipe that nobody reads.
void RankSocket::take_output(Client& client, Fd pipe) {
  const auto rank = parse_integer(trim(std::exchange(client.unfinished, {})));
  fcntl(pipe.get(), F_SETFL, O_NONBLOCK);
  if (rank && on_probe_.output && on_probe_.output(*rank, std::move(pipe)))
    send(client.socket.get(), "\n", 1, MSG_NOSIGNAL);
}

void RankSocket::take_descriptor(Client& client, Fd file) {
  const Strings words = split(trim(client.unfinished), ' ');
  if (struct stat about{}; fstat(file.get(), &about) == 0 && S_ISFIFO(about.st_mode)) {
    take_output(client, std::move(file));
  } else if (words.size() == 2 && words[0] == "worker" && on_probe_.worker) {
    const auto owner = static_cast<pid_t>(parse_integer(words[1]).value_or(0));
    on_probe_.worker(client.pid, owner, std::move(file));
  } else if (words == Strings{"debugger"} && on_probe_.debugger) {
    on_probe_.debugger(client.pid, std::move(file));
  } else if (on_probe_.start) {
    client.is_probe = true;
    on_probe_.start(client.pid, std::move(file));
  }
}

ReadResult RankSocket::receive(Client& client) {
  std::array<char, 64 << 10> data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  iovec into{data.data(), data.size()};
  msghdr message{.msg_iov = &into,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = CMSG_LEN(sizeof(int))};
  const ssize_t count = recvmsg(client.socket.get(), &message, MSG_CMSG_CLOEXEC);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return ReadResult::Empty;
  if (count <= 0) return ReadResult::Closed;
  client.unfinished.append(data.data(), count);
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message);
      rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    int passed = -1;
    std::memcpy(&passed, CMSG_DATA(rights), sizeof passed);
    take_descriptor(client, Fd(passed));
  }
  return ReadResult::Data;
}

void RankSocket::take_line(const Client& client, std::string_view line) {
  if (line.empty()) return;
  if (!client.is_probe) {
    if (const auto progress = parse_rank_message(line)) on_progress_(*progress);
  } else if (auto snapshot = parse_snapshot(line)) {
    on_probe_.snapshot(client.pid, std::move(*snapshot));
  }
}

void RankSocket::read_from(Client& client) {
  std::string& text = client.unfinished;
  for (int turn = 0; turn < kMessageReadsInTurn && client.socket; ++turn) {
    const ReadResult result = receive(client);
    take_whole_lines(text, [&](std::string_view line) { take_line(client, line); });
    // The rest of an overlong line then fails to parse, and the next one is read as usual.
    if (text.size() > kLongestMessage) text.clear();
    if (result == ReadResult::Closed) client.socket.close();
    if (result == ReadResult::Closed && client.is_probe) on_probe_.end(client.pid);
    if (result == ReadResult::Empty) return;
  }
}

}  // namespace muster
