#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/os/fd.h"
#include "common/os/process.h"
#include "worker/agent/rank_socket.h"

namespace muster {

// The processes that will be the next attempt's ranks under `warmRestart`. Each is started just as
// its rank would be, and worker/python/muster_probe/standby.py holds it once its imports are done.
class Standbys {
 public:
  using Requests = std::map<int, Spawn>;  // by rank
  struct Released {
    pid_t pid = 0;
    Pipe output;  // holds what it has printed so far
    Fd errors;    // if those have a pipe of their own
  };
  struct Handover {
    std::map<int, Released> ranks = {};
    std::string why_cold = {};  // unless that is all of them
  };

  // These two say why there are none, should the next attempt find none.
  void expect_restart() { why_none_ = "the attempt before it ended too soon to have standbys"; }
  void rule_out(const std::string& why);
  void start(const Requests& requests, bool separates_stderr);
  void dismiss();
  // Lets those run that are what `requests` would start now, and kills the others.
  Handover hand_over(const Requests& requests);

  void watch(Poller& poller);
  void on_exit(pid_t pid, ExitStatus exit);
  [[nodiscard]] std::vector<pid_t> pids() const;
  // The next attempt's, which is in their environments.
  [[nodiscard]] const std::string& agent_socket() const { return agent_socket_; }

 private:
  struct Standby {
    int rank = 0;
    Spawn request;
    pid_t pid = 0;  // 0 once it is reaped
    Fd link = {};
    Pipe output = {}, errors = {};
    bool is_ready = false;
    std::string why_cold = {};

    void start();
    void hear();
    void tell(std::string_view order);
    void give_up(const std::string& why);
  };
  void check(const Requests& requests);

  std::vector<Standby> standbys_;
  std::string why_none_ = "the node's agent has only just started";
  std::string agent_socket_ = RankSocket::new_address();
};

}  // namespace muster
