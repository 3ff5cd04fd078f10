#include "worker/agent/leader_link.h"

#include <condition_variable>
#include <ranges>
#include <thread>

#include "common/crypto.h"
#include "common/doc/sparse_json.h"
#include "common/http/client.h"
#include "common/http/signature.h"
#include "common/os/pauses.h"
#include "worker/protocol/folding.h"

namespace muster {
namespace {

constexpr Duration kRequestTimeout = 10s;

}  // namespace

struct LeaderLink::Shared {
  Url leader;
  std::string key;
  std::string node_path;
  Lease lease;
  Briefing briefing = {};
  bool folds = false;
  Mailbox<DesiredState> desired = {};

  std::mutex mutex = {};
  std::condition_variable changed = {};
  NodeReport report = {};
  Instant send_at = Instant::max();
  Instant sent_at = now();

  std::string call(HttpClient& client, HttpRequest request) const {
    sign(request, key);
    HttpResponse response = client.send(request);
    if (!response.ok() || !is_signed(response, request, key)) {
      throw Error(ErrorKind::Unavailable, formatted("{} is not this launch's leader (HTTP {})",
                                                    leader.endpoint.text(), response.status));
    }
    return std::move(response.body);
  }

  // A network that is away for a moment must not cost the launch a node.
  Briefing ask_for_briefing() {
    const auto client = make_beast_client(leader, kRequestTimeout);
    for (Countdown time(kRequestTimeout, kRequestTimeout / 2);; sleep_for(kPauseBeforeResending)) {
      try {
        sent_at = now();
        return from_json<Briefing>(decrypt(key, call(*client, {"GET", "/v1/briefing"})));
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::Unavailable || time.is_over()) throw;
      }
    }
  }

  [[noreturn]] void poll_desired_state() {
    const auto client = make_beast_client(leader, kLongestPoll + kRequestTimeout);
    for (std::int64_t version = 0;;) {
      try {
        auto next = from_sparse_json<DesiredState>(
            call(*client, {"GET", formatted("{}/desired?after={}", node_path, version)}));
        if (next.version <= version) continue;
        version = next.version;
        desired.post(std::move(next));
      } catch (const Error&) {
        sleep_for(kPauseBeforeResending);
      }
    }
  }

  [[noreturn]] void send_reports() {
    const Duration beat = report_interval(briefing.spec);
    const auto client = make_beast_client(leader, kRequestTimeout);
    std::unique_lock lock(mutex);
    for (std::int64_t sequence = 1;; ++sequence) {
      while (now() < send_at) changed.wait_until(lock, std::min<Instant>(send_at, now() + 1h));
      report.sequence = sequence;
      HttpRequest request{
          "PUT", node_path, {}, folds ? to_sparse_json(folded(report)) : to_sparse_json(report)};
      sent_at = now();
      send_at = sent_at + beat;
      lock.unlock();
      try {
        call(*client, std::move(request));
        lock.lock();
        lease.renew(sent_at, briefing.spec.failure_policy.node_timeout);
      } catch (const Error&) {
        lock.lock();
        send_at = now() + kPauseBeforeResending;
      }
    }
  }
};

LeaderLink::LeaderLink(const Endpoint& leader, std::string key, int node, Lease lease,
                       const Briefing* own)
    : shared_(new Shared{
          {"http", leader, ""}, std::move(key), formatted("/v1/nodes/{}", node), lease}) {
  shared_->briefing = own != nullptr ? *own : shared_->ask_for_briefing();
  // An agent that a user or an operator starts may be of a later release than its leader.
  shared_->folds = own == nullptr && briefing().spec.backend.capabilities().has_job_directory;
  lease.renew(shared_->sent_at, briefing().spec.failure_policy.node_timeout);
  std::thread([shared = shared_] { shared->poll_desired_state(); }).detach();
  std::thread([shared = shared_] { shared->send_reports(); }).detach();
}

void send_farewell(const LeaderAddress& leader, const std::string& key, int node,
                   const std::string& how) {
  NodeReport report;
  report.farewell = how;
  HttpRequest request{"PUT", formatted("/v1/nodes/{}", node), {}, to_json(report)};
  sign(request, key);
  for (const std::string& address : leader.addresses | std::views::take(3)) {
    try {
      if (make_beast_client({"http", {address, leader.port}, ""}, 1s)->send(request).ok()) return;
    } catch (const Error&) {
      // Another address may work.
    }
  }
}

const Briefing& LeaderLink::briefing() const { return shared_->briefing; }

Mailbox<DesiredState>& LeaderLink::desired() { return shared_->desired; }

void LeaderLink::report(NodeReport report, bool urgent) {
  const Duration spacing = report_spacing(briefing().spec);
  const std::lock_guard lock(shared_->mutex);
  shared_->report = std::move(report);
  shared_->send_at = std::min(shared_->send_at, urgent ? now() : shared_->sent_at + spacing);
  shared_->changed.notify_one();
}

}  // namespace muster
