#include "worker/leader/agent_port.h"

#include "common/crypto.h"
#include "common/doc/sparse_json.h"
#include "common/http/signature.h"
#include "common/os/environment.h"
#include "worker/protocol/folding.h"

namespace muster {
namespace {

// A node's report may hold the last output of every one of its ranks.
constexpr std::size_t kLargestReport = 32 << 20;
constexpr int kUsualBacklog = 256;
constexpr Duration kLongestWaitForRoom = 1s;

}  // namespace

AgentPort::AgentPort(const Endpoint& listen, std::string key, const Briefing& briefing,
                     bool serves_briefing)
    : key_(std::move(key)),
      briefing_(serves_briefing ? encrypt(key_, to_json(briefing)) : ""),
      nodes_(briefing.spec.most_node_numbers()),
      server_({.listen = listen,
               .max_body_bytes = kLargestReport,
               .vouches_for = [this](const auto& head) { return has_signed_head(head, key_); }},
              [this](const HttpRequest& request, const Respond& respond) {
                handle(request, respond);
              }) {}

void AgentPort::handle(const HttpRequest& request, const Respond& respond) {
  if (!is_signed(request, key_)) {
    return respond(problem_response(401, "the request is not signed with this launch's key"));
  }
  const Respond respond_signed =
      [this, respond, asked = HttpRequest{{}, {}, request.headers}](HttpResponse response) {
        sign(response, asked, key_);
        respond(std::move(response));
      };
  const Strings path = request.path();
  if (path == Strings{"v1", "ping"}) return respond_signed({.status = 204});
  if (path == Strings{"v1", "briefing"}) return respond_signed({.status = 200, .body = briefing_});

  const auto node =
      path.size() > 2 && path[1] == "nodes" ? parse_integer(path[2]).value_or(-1) : -1;
  const bool known = node >= 0 && node < nodes_;
  if (known && path.size() == 3 && request.method == "PUT") {
    if (now() > accepts_until_.load())
      return respond_signed(problem_response(503, "the leader is not attending to the job"));
    inbox_.post({static_cast<int>(node), unfolded(from_sparse_json<NodeReport>(request.body))});
    respond_signed({.status = 204});
    await_room();
  } else if (known && path.size() == 4 && path[3] == "desired") {
    const auto after = parse_integer(lookup(request.query(), "after").value_or("0")).value_or(0);
    inbox_.post({static_cast<int>(node), Poll{after, now() + kLongestPoll, respond_signed}});
  } else {
    respond_signed(problem_response(404, "no such node or route"));
  }
}

// While the leader judges, reports wait in their sockets, or it would hold every node's twice. It
// waits only once, since a leader that asks a scheduler must go on renewing leases.
void AgentPort::await_room() {
  std::unique_lock lock(mutex_);
  if (++undelivered_ == kUsualBacklog)
    delivered_.wait_for(lock, kLongestWaitForRoom, [this] { return undelivered_ == 0; });
}

bool AgentPort::deliver(Supervisor& supervisor, Moment time) {
  {
    const std::lock_guard lock(mutex_);
    undelivered_ = 0;
  }
  delivered_.notify_one();
  bool heard = false;
  for (auto& [node, what] : inbox_.take()) {
    if (auto* report = std::get_if<NodeReport>(&what)) {
      supervisor.hear(node, std::move(*report), time);
      heard = true;
    } else {
      polls_[node] = std::move(std::get<Poll>(what));
    }
  }
  return heard;
}

void AgentPort::answer_polls(const Supervisor& supervisor, Instant time) {
  std::erase_if(polls_, [&](const auto& entry) {
    const auto& [node, poll] = entry;
    if (supervisor.desired_version() <= poll.after && time < poll.answer_by) return false;
    const DesiredState desired = supervisor.desired(node);
    if (desired.want == Want::Leave) dismissed_.insert(node);
    poll.respond(json_response(200, to_sparse_json(desired)));
    return true;
  });
}

}  // namespace muster
