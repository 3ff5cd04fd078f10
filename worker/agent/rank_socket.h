#pragma once

#include <functional>
#include <list>
#include <optional>
#include <set>
#include <string>

#include "common/os/fd.h"
#include "worker/protocol/messages.h"

namespace muster {

// One line from a rank: {"v":1,"rank":0,"step":12,"metrics":{"loss":0.3}}. Nothing if it is not
// one; a metric that is null or NaN is not finite, and any other that is no number is dropped.
std::optional<Progress> parse_rank_message(std::string_view line);
// One line from a probe: {"v":1,"probe":SNAPSHOT}.
std::optional<ProcessSnapshot> parse_snapshot(std::string_view line);

// The socket that MUSTER_AGENT names. It is abstract, so it leaves no file behind.
class RankSocket {
 public:
  using OnProgress = std::function<void(const Progress&)>;
  // A probe starts by passing its black box, and then sends {"v":1,"probe":SNAPSHOT}.
  struct OnProbe {
    std::function<void(pid_t, Fd)> start;
    std::function<void(pid_t, ProcessSnapshot)> snapshot;
    std::function<void(pid_t)> end;
    // A launcher's rank passes its local rank and a pipe for its output. Says whether it is read.
    std::function<bool(std::int64_t, Fd)> output;
    // A DataLoader worker passes a black box, and names the process that it works for.
    std::function<void(pid_t, pid_t, Fd)> worker;
    std::function<void(pid_t, Fd)> debugger;
  };
  explicit RankSocket(OnProgress on_progress, OnProbe on_probe = {},
                      std::string address = new_address());
  static std::string new_address();

  [[nodiscard]] const std::string& address() const { return address_; }
  void watch(Poller& poller);
  // Takes whatever has been sent so far.
  void drain();

 private:
  struct Client {
    Fd socket;
    pid_t pid = 0;
    bool is_probe = false;
    std::string unfinished = {};
  };
  std::optional<pid_t> process_of_job(const Fd& client);
  void accept_clients();
  void take_output(Client& client, Fd pipe);
  void take_descriptor(Client& client, Fd file);
  void read_from(Client& client);
  ReadResult receive(Client& client);
  void take_line(const Client& client, std::string_view line);

  OnProgress on_progress_;
  OnProbe on_probe_;
  std::string address_;
  Fd listener_;
  std::list<Client> clients_;
  std::set<uid_t> other_users_;  // as which processes of the job have connected
};

}  // namespace muster
