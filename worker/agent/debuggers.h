// Joins the debuggers in a node's ranks to `muster attach`. The other ends are attach.h and
// worker/python/muster_probe/debugger.py.
#pragma once

#include <list>
#include <map>

#include "common/os/fd.h"
#include "common/text/redactor.h"
#include "worker/protocol/messages.h"

namespace muster {

class Debuggers {
 public:
  Debuggers(std::string job_id, const std::vector<int>& ranks, const Redactor& redactor);

  // A process has stopped in a debugger, and keeps `channel` open until it continues.
  void add(int rank, pid_t pid, Fd channel);
  // What the rank has printed, less its secrets.
  void show_output(int rank, std::string_view text);

  // `drain_output` is called before a debugger's words are passed on, to keep the two in order.
  void watch(Poller& poller, const std::function<void()>& drain_output);
  // Returns when to call it again.
  Instant advance();
  // The ranks have gone.
  void close();

  bool take_news() { return std::exchange(has_news_, false); }
  // One for each rank that has any.
  [[nodiscard]] std::vector<PausedRank> paused() const;

 private:
  struct Debugger {
    pid_t pid;
    Fd channel;
    PausedRank state;
    RedactedStream redacted;
    std::string unfinished = {};
    std::string since_command = {};  // for whoever attaches next
    std::size_t shown = 0;           // how much of that the client has
    bool wants_line = false;
  };
  struct Client {
    Fd socket;
    std::string input = {}, unsent = {};
    bool has_said_all = false;
  };
  struct Rank {
    Fd listener;
    std::optional<Client> client = {};
    std::list<Debugger> debuggers = {};  // the first is the one that the client speaks to
  };

  static void accept_client(int number, Rank& rank);
  static void read_client(Client& client);
  void read_debugger(Debugger& debugger);
  void take_message(Debugger& debugger, std::string_view line);
  static void relay(Rank& rank);

  std::string job_id_;
  const Redactor& redactor_;
  std::map<int, Rank> ranks_;
  bool has_news_ = false;
};

}  // namespace muster
