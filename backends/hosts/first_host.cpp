#include <unistd.h>

#include <algorithm>
#include <set>

#include "backends/hosts/roles.h"
#include "common/os/interfaces.h"
#include "worker/leader/cluster_agents.h"
#include "worker/leader/master_choice.h"

namespace muster {
namespace {

constexpr Duration kTimeToTellHosts = 10s;

// First as it was typed, which may be the only one that passes a NAT.
Strings choices_for(const std::string& typed) {
  const Strings resolved = resolve(typed);
  const bool is_private = std::ranges::any_of(resolved, [](const std::string& address) {
    return is_loopback(address) || address == "0.0.0.0" || address == "::";
  });
  // Not by its name, which others may resolve to a real address while gloo listens on loopback.
  Strings choices{is_private ? "127.0.0.1" : typed};
  for (std::string& address : master_choices(typed, resolved, own_addresses())) {
    if (!contains(choices, address)) choices.push_back(std::move(address));
  }
  return choices;
}

// Asks until the endpoint proves to be ours, or another's.
std::function<void()> look_for_rival(Endpoint endpoint, JoinRequest own,
                                     std::shared_ptr<Mailbox<Verdict>> found) {
  return [endpoint = std::move(endpoint), own = std::move(own), found = std::move(found),
          is_settled = false]() mutable {
    if (is_settled) return;
    try {
      is_settled = std::holds_alternative<Welcome>(ask_to_join(endpoint, own));
    } catch (const Error& error) {
      is_settled = true;
      found->post({.reason = Reason::LaunchFailed,
                   .message = sentence(error.what()),
                   .hint = sentence(error.fix())});
    }
  };
}

class HostsPlatform : public LeaderPlatform {
 public:
  HostsPlatform(const LaunchPlan& plan, bool pass_input,
                std::unique_ptr<RendezvousServer> rendezvous, std::optional<JoinRequest> doubt,
                Recorder& recorder)
      : plan_(plan),
        spec_(plan.job.spec),
        pass_input_(pass_input),
        rendezvous_(std::move(rendezvous)),
        doubt_(std::move(doubt)),
        recorder_(recorder) {}

  std::optional<Outcome> prepare(JobStatus& /*status*/, StopRequests& /*stop_requests*/) override {
    if (doubt_) {
      doubt_->node_rank = 0;
      looking_.emplace(500ms, look_for_rival(hosts_of(spec_).first_host(), *doubt_, rivals_));
    }
    return std::nullopt;
  }

  void complete(LaunchFacts& facts) const override {
    facts.master_choices = choices_for(hosts_of(spec_).first_host().host);
    facts.time_limit_awaits_all_nodes = true;
  }

  std::unique_ptr<Agents> start_agents(const LaunchFacts& facts, int leader_port) override {
    const LeaderAddress leader{.host = is_host_name(host_name()) ? host_name() : "node0",
                               .addresses = facts.master_choices,
                               .port = leader_port,
                               .pid = getpid()};
    brief_own_agent(plan_, rendezvous_->key(), leader);
    rendezvous_->open(leader);
    return std::make_unique<ClusterAgents>(plan_, facts, NodeLauncher{}, pass_input_);
  }

  void on_tick(Supervisor& supervisor, const std::optional<StopRequest>& request,
               Moment time) override {
    if (request && is_abandoned(plan_, *request)) {
      supervisor.lose(0, kHowAbandoned, time);
    } else if (request) {
      cancel(supervisor, 0, host_name(), request->force, time);
    }
    if (supervisor.outcome()) rendezvous_->close();
    // A turn may come with each report of each node.
    if (time.steady < next_look_) return;
    next_look_ = time.steady + state_interval(spec_) / 2;
    for (Verdict& rival : rivals_->take()) supervisor.fail_roll_call(std::move(rival), time);
    for (Verdict& refusal : rendezvous_->take_refusals()) supervisor.warn(std::move(refusal), time);
    for (const auto& [node, host] : rendezvous_->hosts()) {
      if (node > 0 && !host.is_dropped) heed(supervisor, node, host, time);
    }
    if (const LaunchReport& report = recorder_.report();
        std::exchange(published_, report.sequence) != report.sequence)
      rendezvous_->publish(report);
  }

  void review(Supervisor& supervisor, Moment /*time*/) override {
    lacks_hosts_ = supervisor.roll_call_timed_out();
  }

  // The others are told first, so that the port is free by the time that `muster run` returns.
  Outcome conclude(Outcome own, const JobStatus& status) override {
    rendezvous_->close();
    if (lacks_hosts_ && own.verdict) name_those_that_came(*own.verdict);
    LaunchReport last{.sequence = recorder_.report().sequence + 1, .status = status};
    last.status.end(own, wall_clock());
    rendezvous_->publish(std::move(last));
    const Duration patience = std::min(kTimeToTellHosts, spec_.failure_policy.node_timeout);
    const auto awaits_word = [&](const auto& entry) {
      const auto& [node, host] = entry;
      return node > 0 && !host.knows_the_end && !host.state.has_left &&
             now() < host.heard_at + patience;
    };
    while (std::ranges::any_of(rendezvous_->hosts(), awaits_word)) sleep_for(10ms);
    rendezvous_.reset();
    return own;
  }

 private:
  static void cancel(Supervisor& supervisor, int node, const std::string& host, bool force,
                     Moment time) {
    supervisor.cancel(formatted("Cancelled on {} (node {}).", host, node), force, time);
  }

  void heed(Supervisor& supervisor, int node, const RendezvousServer::Host& host, Moment time) {
    if (host.state.cancels) cancel(supervisor, node, host.name, *host.state.cancels, time);
    if (const auto& note = host.state.note; note && noted_.insert(node).second) {
      if (note->verdict) supervisor.fail_roll_call(*note->verdict, time, node);
      supervisor.lose(node, note->how, time);
    }
    // While the ranks are being stopped, it is still open whether the job goes on.
    if (!supervisor.outcome() && supervisor.desired(node).want == Want::Leave &&
        supervisor.desired(0).want != Want::Stop)
      rendezvous_->drop(node);
  }

  // One that never came has no name, so it is known by those that did.
  void name_those_that_came(Verdict& verdict) const {
    Evidence came{"The hosts that came", {}, {}};
    for (const auto& [node, host] : rendezvous_->hosts())
      came.lines.push_back(formatted("node {}: {}", node, host.name));
    verdict.evidence.push_back(std::move(came));
    verdict.hint = formatted("Run the same line on each host, and check that each reaches {}. {}",
                             hosts_of(spec_).first_host().text(), verdict.hint);
  }

  const LaunchPlan& plan_;
  const JobSpec& spec_;
  bool pass_input_;
  std::unique_ptr<RendezvousServer> rendezvous_;
  std::optional<JoinRequest> doubt_;
  Recorder& recorder_;
  std::shared_ptr<Mailbox<Verdict>> rivals_ = std::make_shared<Mailbox<Verdict>>();
  std::optional<Periodic> looking_;
  std::set<int> noted_;
  Instant next_look_;
  std::int64_t published_ = 0;
  bool lacks_hosts_ = false;
};

}  // namespace

int lead_hosts(const LaunchPlan& plan, LeaderOptions options,
               std::unique_ptr<RendezvousServer> rendezvous,
               const std::optional<JoinRequest>& doubt) {
  options.agents_key = rendezvous->key();
  return lead(plan, options, [&](Recorder& recorder) {
    return std::make_unique<HostsPlatform>(plan, options.pass_input, std::move(rendezvous), doubt,
                                           recorder);
  });
}

}  // namespace muster
