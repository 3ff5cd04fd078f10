#pragma once

#include <mutex>

#include "backends/hosts/protocol.h"
#include "common/http/server.h"

namespace muster {

// The first host's side of protocol.h. It numbers the hosts, and keeps them informed.
class RendezvousServer {
 public:
  struct Host {
    std::string ticket;
    std::string name;
    Instant heard_at;
    HostState state = {};
    bool is_dropped = false;
    bool knows_the_end = false;
  };

  // `own` is the first host's request. Throws if the endpoint's port is taken.
  RendezvousServer(const JobSpec& spec, const JoinRequest& own);

  [[nodiscard]] std::string key() const { return run_key(salt_); }
  // Until then, hosts are told to wait.
  void open(const LeaderAddress& leader);
  // From then on too, since they belong to the job that comes next.
  void close();
  void publish(LaunchReport report);
  void drop(int node);
  // By number, the first included.
  [[nodiscard]] std::map<int, Host> hosts() const;
  // Why hosts have been turned away since the last call.
  std::vector<Verdict> take_refusals();

 private:
  HttpResponse answer(const HttpRequest& request);
  HttpResponse admit(const JoinRequest& join);
  [[nodiscard]] std::optional<int> free_number(const JoinRequest& join) const;
  HttpResponse refuse(const std::string& host, const std::string& why, const std::string& fix);
  HttpResponse hear(Host& host, HostState state);

  const JobSpec& spec_;
  const std::string salt_;
  mutable std::mutex mutex_;
  std::optional<LeaderAddress> leader_;
  bool is_closed_ = false;
  std::map<int, Host> hosts_;
  std::vector<Verdict> refusals_;
  int refused_ = 0;
  std::int64_t sequence_ = 0;
  std::string report_;
  bool has_ended_ = false;
  HttpServer server_;
};

}  // namespace muster
