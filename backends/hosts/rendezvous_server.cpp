#include "backends/hosts/rendezvous_server.h"

#include <algorithm>

#include "common/crypto.h"
#include "common/http/signature.h"

namespace muster {
namespace {

// Strangers must not be able to fill a job's status.
constexpr int kMostRefusalsNoted = 8;
constexpr std::size_t kLargestRequest = 64 << 10;

}  // namespace

RendezvousServer::RendezvousServer(const JobSpec& spec, const JoinRequest& own)
    : spec_(spec),
      salt_(random_token()),
      hosts_{{0, {own.ticket, own.host, Instant::max()}}},
      server_(
          {.listen = {"*", hosts_of(spec).first_host().port}, .max_body_bytes = kLargestRequest},
          [this](const HttpRequest& request, const Respond& respond) {
            respond(answer(request));
          }) {}

void RendezvousServer::open(const LeaderAddress& leader) {
  const std::lock_guard lock(mutex_);
  leader_ = leader;
}

void RendezvousServer::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
}

void RendezvousServer::publish(LaunchReport report) {
  report.status.id.clear();
  report.status.dir.clear();
  std::string text = to_json(report);
  const std::lock_guard lock(mutex_);
  sequence_ = report.sequence;
  report_ = std::move(text);
  has_ended_ = is_final(report.status.phase);
}

void RendezvousServer::drop(int node) {
  const std::lock_guard lock(mutex_);
  hosts_.at(node).is_dropped = true;
}

std::map<int, RendezvousServer::Host> RendezvousServer::hosts() const {
  const std::lock_guard lock(mutex_);
  return hosts_;
}

std::vector<Verdict> RendezvousServer::take_refusals() {
  const std::lock_guard lock(mutex_);
  return std::exchange(refusals_, {});
}

HttpResponse RendezvousServer::answer(const HttpRequest& request) {
  const std::lock_guard lock(mutex_);
  const Strings path = request.path();
  const bool is_join = path == Strings{"v1", "join"};
  const std::string signing_key = is_join ? join_key() : key();
  if (!is_signed(request, signing_key)) {
    HttpResponse response = problem_response(401, "the request is not signed with this job's key");
    // One that comes too late may be of the next job, which has another secret.
    if (is_join && !is_closed_ && request.headers.contains("muster-nonce")) {
      refuse("A host", formatted("it has another {}", kSecretVariable), kSecretFix);
      response.headers[kOtherSecretHeader] = "true";
    }
    return response;
  }
  const auto node = path.size() == 3 && path[1] == "hosts" ? parse_integer(path[2]).value_or(0) : 0;
  const auto host =
      node > 0 && node <= kMaxRanks ? hosts_.find(static_cast<int>(node)) : hosts_.end();
  HttpResponse response = is_join ? admit(from_json<JoinRequest>(request.body))
                          : host != hosts_.end()
                              ? hear(host->second, from_json<HostState>(request.body))
                              : problem_response(404, "no such host or route");
  sign(response, request, signing_key);
  return response;
}

HttpResponse RendezvousServer::admit(const JoinRequest& join) {
  if (!leader_) return problem_response(503, "its job is starting");
  const auto welcome = [&](int node) {
    return json_response(
        200, to_json(Welcome{node, salt_, leader_->host, leader_->addresses, leader_->port}));
  };
  for (const auto& [node, host] : hosts_) {
    if (same_secret(host.ticket, join.ticket)) return welcome(node);
  }
  if (is_closed_) return problem_response(503, "its last job is ending");

  const std::string name = is_host_name(join.host) ? join.host : "A host";
  const Terms own = terms_of(spec_);
  // First, and without its value: a host of another job learns nothing of this one.
  if (lookup(join.terms, "--rdzv-id") != own.at("--rdzv-id")) {
    return refuse(name, "it has another --rdzv-id",
                  "give a job's hosts the same --rdzv-id, and each job a port of its own");
  }
  for (const auto& [term, value] : own) {
    const std::string theirs = lookup(join.terms, term).value_or("unset");
    if (theirs == value) continue;
    return refuse(name,
                  formatted("its {} is {}, and the first host's is {}", term,
                            shorten(printable(theirs), 20), value),
                  formatted("give every host the same {}", term));
  }
  if (const auto node = free_number(join)) {
    hosts_[*node] = {join.ticket, name, now()};
    return welcome(*node);
  }

  // It may be a host that was killed and started again, whose last job is about to end.
  const auto rival = join.node_rank ? hosts_.find(*join.node_rank) : hosts_.end();
  const auto may_be_dead = [since = now() - std::min<Duration>(join.waited, 24h)](const auto& it) {
    return !it.second.is_dropped && (it.second.heard_at <= since || it.second.state.note);
  };
  if (rival != hosts_.end() ? may_be_dead(*rival) : std::ranges::any_of(hosts_, may_be_dead))
    return problem_response(503, "its job still counts on another host in this one's place");
  if (rival != hosts_.end() && !rival->second.is_dropped) {
    return refuse(name, formatted("{} has node rank {} already", rival->second.name, rival->first),
                  "give each host a --node-rank of its own");
  }
  return refuse(name, "the job has all the hosts that it can take",
                "start it on only as many as --nnodes says");
}

// A number is given once, so one that comes in place of a lost host gets a new one.
std::optional<int> RendezvousServer::free_number(const JoinRequest& join) const {
  int node = 1;
  if (const auto wanted = join.node_rank) {
    if (*wanted < 0 || *wanted >= spec_.nodes_with_spares()) return std::nullopt;
    const auto holder = hosts_.find(*wanted);
    if (holder == hosts_.end()) return wanted;
    if (!holder->second.is_dropped) return std::nullopt;
    node = spec_.nodes_with_spares();
  }
  while (hosts_.contains(node)) ++node;
  return node < spec_.most_node_numbers() ? std::optional(node) : std::nullopt;
}

HttpResponse RendezvousServer::refuse(const std::string& host, const std::string& why,
                                      const std::string& fix) {
  if (refused_ < kMostRefusalsNoted) {
    ++refused_;
    refusals_.push_back({.reason = Reason::LaunchFailed,
                         .message = formatted("{} was turned away: {}.", host, why),
                         .hint = sentence(fix)});
  }
  return problem_response(409, why, fix);
}

HttpResponse RendezvousServer::hear(Host& host, HostState state) {
  host.heard_at = now();
  host.knows_the_end = has_ended_;
  host.state = std::move(state);
  // The report is encoded once for all hosts.
  return json_response(200,
                       formatted(R"({{"isDropped":{}{}}})", host.is_dropped,
                                 host.state.seen < sequence_ ? R"(,"report":)" + report_ : ""));
}

}  // namespace muster
