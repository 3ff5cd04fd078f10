#include "worker/agent/debuggers.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <csignal>

#include "common/text/whole_lines.h"
#include "worker/agent/attach.h"

namespace muster {
namespace {

constexpr std::size_t kMostUnsent = 4 << 20;
constexpr std::size_t kMostUnreadInput = 64 << 10;
constexpr std::size_t kMostDebuggersOfARank = 256;
constexpr Duration kTimeBetweenSends = 10ms;

struct DebuggerMessage {
  std::optional<Frame> place;       // it has just stopped there
  std::optional<bool> reads_input;  // it also uses the rank's own input and output
  std::string text;
  bool wants_line = false;

  static Type describe();
};
MUSTER_RECORD(DebuggerMessage, place, reads_input, text, wants_line);

// Returns whether the other end is still there.
bool send_some(const Fd& socket, std::string& text) {
  const ssize_t count = send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (count > 0) text.erase(0, count);
  return count >= 0 || errno == EAGAIN || errno == EINTR;
}

bool has_hung_up(const Fd& socket) {
  pollfd state{.fd = socket.get(), .events = 0, .revents = 0};
  return poll(&state, 1, 0) > 0;
}

}  // namespace

Debuggers::Debuggers(std::string job_id, const std::vector<int>& ranks, const Redactor& redactor)
    : job_id_(std::move(job_id)), redactor_(redactor) {
  for (const int rank : ranks) ranks_.emplace(rank, Rank{listen_for_attach(job_id_, rank)});
}

void Debuggers::add(int rank, pid_t pid, Fd channel) {
  const auto found = ranks_.find(rank);
  if (found == ranks_.end() || found->second.debuggers.size() >= kMostDebuggersOfARank) return;
  // The last attempt's agent may have had the address when this one began.
  if (!found->second.listener) found->second.listener = listen_for_attach(job_id_, rank);
  fcntl(channel.get(), F_SETFL, O_NONBLOCK);
  read_debugger(found->second.debuggers.emplace_back(
      Debugger{pid, std::move(channel), {.rank = rank}, RedactedStream(redactor_)}));
  has_news_ = true;
}

void Debuggers::show_output(int rank, std::string_view text) {
  const auto found = ranks_.find(rank);
  if (found == ranks_.end() || !found->second.client) return;
  std::string& unsent = found->second.client->unsent;
  if (unsent.size() < kMostUnsent) unsent += text;
}

void Debuggers::accept_client(int number, Rank& rank) {
  Fd socket(accept4(rank.listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket || !is_peer_our_user(socket)) return;
  // The one before may be at the end of a connection that has dropped.
  if (rank.client) {
    rank.client->unsent += "\nmuster: another `muster attach` has taken over\n";
    send_some(rank.client->socket, rank.client->unsent);
  }
  rank.client = Client{std::move(socket)};
  if (rank.debuggers.empty()) {
    rank.client->unsent = formatted(
        "muster: rank {} is at no breakpoint; what you type waits for its next\n", number);
  }
  for (Debugger& debugger : rank.debuggers) debugger.shown = 0;
}

void Debuggers::read_client(Client& client) {
  if (read_some(client.socket.get(), client.input) != ReadResult::Closed) return;
  client.has_said_all = true;
  if (!client.input.empty() && !client.input.ends_with('\n')) client.input += '\n';
}

void Debuggers::take_message(Debugger& debugger, std::string_view line) {
  const auto message = parse_if_valid<DebuggerMessage>(std::string(line));
  if (!message) return;
  if (std::exchange(debugger.wants_line, message->wants_line)) {  // Its own input has answered.
    debugger.since_command.clear();
    debugger.shown = 0;
  }
  if (message->place) debugger.state.place = message->place;
  debugger.state.reads_input = message->reads_input.value_or(debugger.state.reads_input);
  has_news_ |= message->reads_input.has_value();
  if (debugger.since_command.size() > kMostUnsent && !message->wants_line) return;
  debugger.since_command += debugger.redacted.add(message->text);
  if (message->wants_line) debugger.since_command += debugger.redacted.finish();
  // The client has that with the rank's output.
  if (debugger.state.reads_input) debugger.shown = debugger.since_command.size();
}

void Debuggers::read_debugger(Debugger& debugger) {
  if (read_some(debugger.channel.get(), debugger.unfinished) == ReadResult::Closed)
    debugger.channel.close();
  take_whole_lines(debugger.unfinished,
                   [&](std::string_view line) { take_message(debugger, line); });
  if (debugger.unfinished.size() > kMostUnsent) debugger.unfinished.clear();
}

void Debuggers::watch(Poller& poller, const std::function<void()>& drain_output) {
  for (auto& entry : ranks_) {
    Rank& rank = entry.second;
    if (rank.client && !rank.client->has_said_all && rank.client->input.size() < kMostUnreadInput)
      poller.watch(rank.client->socket.get(), [&rank] { read_client(*rank.client); });
    for (Debugger& debugger : rank.debuggers) {
      poller.watch(debugger.channel.get(), [this, &debugger, drain_output] {
        drain_output();
        read_debugger(debugger);
      });
    }
    poller.watch(rank.listener.get(), [&entry] { accept_client(entry.first, entry.second); });
  }
}

void Debuggers::relay(Rank& rank) {
  Client& client = *rank.client;
  Debugger* debugger = rank.debuggers.empty() ? nullptr : &rank.debuggers.front();
  // What one that has gone had typed ahead must not run behind its back.
  if (has_hung_up(client.socket)) return rank.client.reset();
  if (debugger != nullptr) {
    client.unsent += debugger->since_command.substr(
        std::exchange(debugger->shown, debugger->since_command.size()));
    const auto end = client.input.find('\n');
    if (debugger->wants_line && end != std::string::npos) {
      std::string line = client.input.substr(0, end + 1);
      client.input.erase(0, end + 1);
      send_some(debugger->channel, line);
      debugger->wants_line = false;
      debugger->since_command.clear();
      debugger->shown = 0;
    } else if (end == std::string::npos && client.input.size() >= kMostUnreadInput) {
      client.input.clear();
      client.unsent += "\nmuster: that line is too long\n";
    }
  }
  const bool is_answered =
      debugger == nullptr || debugger->wants_line || debugger->since_command.size() >= kMostUnsent;
  if (!send_some(client.socket, client.unsent) ||
      (client.has_said_all && client.input.empty() && client.unsent.empty() && is_answered))
    rank.client.reset();
}

Instant Debuggers::advance() {
  Instant next = Instant::max();
  for (auto& [number, rank] : ranks_) {
    // A child that it forked may keep its channel open.
    const auto has_ended = [](const Debugger& it) {
      return !it.channel || (kill(it.pid, 0) != 0 && errno == ESRCH);
    };
    if (rank.client && !rank.debuggers.empty() && has_ended(rank.debuggers.front()))
      rank.client->unsent +=
          rank.debuggers.front().since_command.substr(rank.debuggers.front().shown);
    has_news_ |= rank.debuggers.remove_if(has_ended) > 0;
    if (rank.client) relay(rank);
    if (rank.client && !rank.client->unsent.empty()) next = now() + kTimeBetweenSends;
  }
  return next;
}

void Debuggers::close() {
  advance();
  ranks_.clear();
}

std::vector<PausedRank> Debuggers::paused() const {
  std::vector<PausedRank> all;
  for (const auto& [number, rank] : ranks_) {
    if (!rank.debuggers.empty() && rank.debuggers.front().state.place)
      all.push_back(rank.debuggers.front().state);
  }
  return all;
}

}  // namespace muster
