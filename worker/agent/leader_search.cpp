#include "worker/agent/leader_search.h"

#include <thread>

#include "common/http/client.h"
#include "common/http/signature.h"
#include "common/os/interfaces.h"
#include "common/os/mailbox.h"
#include "common/os/pauses.h"
#include "common/os/signals.h"

namespace muster {
namespace {

// NFS may go on saying for a minute that a new file does not exist.
constexpr Duration kWaitForAddress = 2min;
constexpr Duration kProbeTimeout = 3s;
constexpr Duration kWaitForLesserRoutes = 500ms;
constexpr Duration kLongestTurn = 6s;

struct Probed {
  std::size_t index = 0;
  std::string error = {};
};

// The signal is blocked, for the agent to read once it has a leader to tell.
bool is_told_to_stop() { return is_pending(SIGTERM); }

LeaderAddress await_address(const LaunchDirectory& launch) {
  const Pacer pacer(500ms);
  for (Countdown time(kWaitForAddress, kLongestTurn); !time.is_over(); sleep_for(pacer.pause())) {
    list_directory(launch.path());  // which refreshes NFS's idea of it
    if (auto address = read_record<LeaderAddress>(launch.leader_address())) return *address;
    const auto report = read_record<LaunchReport>(launch.report());
    if (report && is_final(report->status.phase))
      throw Error(ErrorKind::Conflict, "the job has ended");
  }
  throw Error(ErrorKind::NotFound,
              formatted("{} cannot see {}", host_name(), launch.leader_address().string()),
              "keep MUSTER_HOME on a file system that all nodes share");
}

std::string probe(const Endpoint& leader, const std::string& key) {
  HttpRequest request{"GET", "/v1/ping"};
  sign(request, key);
  try {
    const auto response = make_beast_client({"http", leader, ""}, kProbeTimeout)->send(request);
    return is_signed(response, request, key) ? "" : leader.text() + " is another program";
  } catch (const Error& error) {
    return error.what();
  }
}

// For each address, "" if it works, or else why not.
Strings probe_all(const LeaderAddress& leader, const std::string& key) {
  const auto results = std::make_shared<Mailbox<Probed>>();
  for (std::size_t i = 0; i < leader.addresses.size(); ++i) {
    std::thread([results, i, key, to = Endpoint{leader.addresses[i], leader.port}] {
      results->post({i, probe(to, key)});
    }).detach();
  }
  Strings errors;
  for (const auto& address : leader.addresses) errors.push_back("no answer from " + address);
  std::size_t answered = 0;
  for (Instant deadline = now() + kProbeTimeout + 500ms;
       answered < errors.size() && now() < deadline;) {
    Poller poller;
    poller.watch(results->fd(), [] {});
    poller.wait_until(deadline);
    for (const auto& [index, error] : results->take()) {
      ++answered;
      errors[index] = error;
      if (index == 0 && error.empty()) deadline = now() + kWaitForLesserRoutes;
    }
  }
  return errors;
}

}  // namespace

LeaderSearch find_leader(const LaunchDirectory& launch, const std::string& key) {
  const LeaderAddress leader = await_address(launch);
  LeaderSearch search{.port = leader.port, .routes = {}, .failure = {}};
  const Pacer pacer(2s);
  for (Countdown time(leader.patience, kLongestTurn);;
       sleep_for(std::max<Duration>(pacer.pause(), 100ms))) {
    const Strings errors = probe_all(leader, key);
    for (std::size_t i = 0; i < errors.size(); ++i) {
      const std::string& address = leader.addresses[i];
      if (errors[i].empty()) search.routes.push_back({address, interface_towards(address)});
    }
    if (!search.routes.empty()) return search;
    if (is_told_to_stop())
      throw Error(ErrorKind::Unavailable, "it was stopped before it found its leader");
    if (!time.is_over()) continue;
    search.failure = unreachable(host_name(), leader.host, errors);
    return search;
  }
}

}  // namespace muster
