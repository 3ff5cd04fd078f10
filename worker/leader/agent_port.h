#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <optional>
#include <set>
#include <variant>

#include "common/http/server.h"
#include "common/os/mailbox.h"
#include "worker/leader/supervisor.h"

namespace muster {

// The leader's side of the protocol in worker/protocol/messages.h.
class AgentPort {
 public:
  AgentPort(const Endpoint& listen, std::string key, const Briefing& briefing,
            bool serves_briefing = true);

  [[nodiscard]] int port() const { return server_.port(); }
  // Readable when there is something to deliver.
  [[nodiscard]] int fd() const { return inbox_.fd(); }
  // Returns whether any report arrived.
  bool deliver(Supervisor& supervisor, Moment time);
  // Reports are refused after this, so that a leader that hangs does not renew its agents' leases.
  void accept_reports_until(Instant time) { accepts_until_ = time; }
  void answer_polls(const Supervisor& supervisor, Instant time);
  [[nodiscard]] bool has_dismissed(int agents) const { return std::ssize(dismissed_) >= agents; }

 private:
  struct Poll {
    std::int64_t after = 0;
    Instant answer_by;
    Respond respond;
  };
  struct Arrival {
    int node = 0;
    std::variant<NodeReport, Poll> what;
  };

  void handle(const HttpRequest& request, const Respond& respond);
  void await_room();

  std::string key_;
  std::string briefing_;
  int nodes_;
  std::atomic<Instant> accepts_until_{Instant::max()};
  Mailbox<Arrival> inbox_;
  std::mutex mutex_;
  std::condition_variable delivered_;
  int undelivered_ = 0;  // reports
  std::map<int, Poll> polls_;
  std::set<int> dismissed_;
  HttpServer server_;
};

}  // namespace muster
