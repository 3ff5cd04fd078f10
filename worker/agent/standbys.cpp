#include "worker/agent/standbys.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "common/error.h"
#include "common/os/background.h"

namespace muster {
namespace {

// It looks at some thousand files. Any longer, and a cold start would have been as quick.
constexpr Duration kTimeToCheck = 3s;
constexpr std::size_t kLongestReason = 300;

// These differ between the places that a node can take, and a standby is told their new values.
const Strings kRankNumbers{"RANK", "GROUP_RANK", "ROLE_RANK", "MUSTER_PROBE_SLOT"};

// Returns why the standby will not do, or else adds to the order what it must change.
std::string difference(const Spawn& started, const Spawn& wanted, std::string& order) {
  for (const Spawn* side : {&started, &wanted}) {
    for (const auto& [name, value] : side->environment) {
      if (lookup(started.environment, name) == lookup(wanted.environment, name)) continue;
      if (!contains(kRankNumbers, name))
        return formatted("its standby was started with another {}", name);
      if (side == &wanted) order += formatted(" {}={}", name, value);
    }
  }
  const bool is_same = started.command == wanted.command && started.cpus == wanted.cpus;
  return is_same ? "" : "its standby was started with another command or other CPUs";
}

void log(int rank, const std::string& news) {
  print_error_later(formatted("muster-agent: rank {} {}\n", rank, news));
}

}  // namespace

void Standbys::Standby::start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw system_error("open a socket for a standby");
  link = Fd(ends[0]);
  const Fd theirs(ends[1]);
  fcntl(link.get(), F_SETFL, O_NONBLOCK);
  output = make_pipe();

  Spawn held = request;
  held.environment["MUSTER_PROBE_STANDBY"] = formatted("{} {}", getpid(), theirs.get());
  held.inherit = {theirs.get()};
  held.output = held.errors = output.write.get();
  if (errors.write) held.errors = errors.write.get();
  pid = spawn(held);
  errors.write.close();
  output.write.close();
}

void Standbys::Standby::hear() {
  std::string answer;
  const ReadResult result = link ? read_some(link.get(), answer) : ReadResult::Empty;
  if (result == ReadResult::Closed) {
    give_up("its standby has died");
  } else if (answer == "ready") {
    is_ready = true;
  } else if (result == ReadResult::Data) {
    give_up(shorten(printable(answer), kLongestReason));
  }
}

void Standbys::Standby::tell(std::string_view order) {
  if (link && send(link.get(), order.data(), order.size(), MSG_NOSIGNAL) < 0)
    give_up("its standby has died");
}

void Standbys::Standby::give_up(const std::string& why) {
  if (!why_cold.empty()) return;
  why_cold = why;
  link.close();
  if (pid != 0) kill(-pid, SIGKILL);
  log(rank, "will restart cold: " + why);
}

void Standbys::rule_out(const std::string& why) {
  why_none_ = why;
  print_error_later(formatted("muster-agent: a restart will be cold: {}\n", why));
}

void Standbys::start(const Requests& requests, bool separates_stderr) {
  for (const auto& [rank, request] : requests) {
    Standby& standby = standbys_.emplace_back(Standby{rank, request});
    try {
      if (separates_stderr) standby.errors = make_pipe();
      standby.start();
    } catch (const Error& error) {
      standby.give_up(error.what());
    }
  }
}

void Standbys::dismiss() {
  for (const pid_t pid : pids()) kill(-pid, SIGKILL);
  *this = {};
}

void Standbys::check(const Requests& requests) {
  auto wanted = requests.begin();
  for (Standby& standby : standbys_) {
    standby.hear();
    std::string order = "check";
    if (wanted == requests.end()) {
      standby.give_up("the node has fewer ranks");
      continue;
    }
    standby.rank = wanted->first;
    const std::string differs = difference(standby.request, (wanted++)->second, order);
    if (!differs.empty()) standby.give_up(differs);
    if (!std::exchange(standby.is_ready, false)) standby.give_up("its standby was still importing");
    standby.tell(order);
  }
  const auto is_silent = [](const Standby& it) { return it.link && !it.is_ready; };
  const Instant deadline = now() + kTimeToCheck;
  while (std::any_of(standbys_.begin(), standbys_.end(), is_silent) && now() < deadline) {
    Poller poller;
    for (Standby& standby : standbys_) poller.watch(standby.link.get(), [&] { standby.hear(); });
    poller.wait_until(deadline);
  }
  for (Standby& standby : standbys_) {
    if (is_silent(standby)) standby.give_up("its standby did not answer");
  }
}

Standbys::Handover Standbys::hand_over(const Requests& requests) {
  Handover handover;
  if (standbys_.empty()) handover.why_cold = sentence(why_none_);
  check(requests);
  for (Standby& standby : standbys_) {
    standby.tell("go");
    if (standby.link) {
      handover.ranks[standby.rank] = {standby.pid, std::move(standby.output),
                                      std::move(standby.errors.read)};
    } else if (handover.why_cold.empty()) {
      handover.why_cold = sentence(formatted("Rank {}: {}", standby.rank, standby.why_cold));
    }
  }
  *this = {};
  return handover;
}

void Standbys::watch(Poller& poller) {
  for (Standby& standby : standbys_) {
    poller.watch(standby.link.get(), [&standby] {
      standby.hear();
      if (standby.link && standby.is_ready) log(standby.rank, "has a standby");
    });
  }
}

void Standbys::on_exit(pid_t pid, ExitStatus exit) {
  for (Standby& standby : standbys_) {
    if (standby.pid != pid) continue;
    standby.hear();
    standby.give_up("its standby " + exit.describe());
    standby.pid = 0;
  }
}

std::vector<pid_t> Standbys::pids() const {
  std::vector<pid_t> living;
  for (const Standby& standby : standbys_) {
    if (standby.pid != 0) living.push_back(standby.pid);
  }
  return living;
}

}  // namespace muster
