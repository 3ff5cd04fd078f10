// Finds out whether this host is the job's first, or else joins that one.
#include <fcntl.h>

#include <algorithm>

#include "backends/backend_worker.h"
#include "backends/hosts/roles.h"
#include "common/os/interfaces.h"
#include "common/os/pauses.h"
#include "worker/agent/own_briefing.h"
#include "worker/protocol/cleanup.h"

namespace muster {
namespace {

// For a port that is taken to be freed, or for whoever holds it to answer as a first host, which
// gets two tries at least.
constexpr Duration kWaitForPort = 3s;
// For an agent to reach the leader, whose host has just answered.
constexpr Duration kWaitForLeader = 20s;

bool names_this_machine(const std::string& host) {
  if (host == host_name()) return true;
  Strings own{"0.0.0.0", "::"};
  for (const InterfaceAddress& it : own_addresses()) own.push_back(it.address);
  return std::ranges::any_of(resolve(host), [&](const std::string& address) {
    return is_loopback(address) || contains(own, address);
  });
}

// All that a host does, unless it turns out to be the first.
class Joiner {
 public:
  Joiner(const LaunchPlan& plan, const LeaderOptions& options, JoinRequest request)
      : plan_(plan),
        hosts_(hosts_of(plan.job.spec)),
        alive_(options.alive),
        request_(std::move(request)),
        // The leader needs the lifeline too.
        stop_requests_(JobDirectory(plan.dir), Fd(fcntl(options.lifeline, F_DUPFD_CLOEXEC, 3)),
                       options.look_every),
        // A server would take these reports for newer than the leader's.
        recorder_({.id = plan.id, .dir = plan.dir, .controller = {}, .job = plan.job}, 1, "") {
    status_.id = plan.id;
    status_.dir = plan.dir;
  }

  // Gives the endpoint if this host has got it, and else the exit code, once the job has ended.
  std::variant<std::unique_ptr<RendezvousServer>, int> run() {
    adopt_orphans();
    Outcome outcome;
    try {
      const auto ending = join();
      if (rendezvous_) return std::move(rendezvous_);
      outcome =
          ending ? *ending
                 : follow_first_host(plan_, welcome_, alive_, stop_requests_, recorder_, status_);
    } catch (const std::exception& error) {
      outcome = Outcome::failure({.reason = Reason::LaunchFailed,
                                  .message = sentence(error.what()),
                                  .hint = sentence(fix_of(error))});
    }
    clean_up(10s);
    if (!is_final(status_.phase)) status_.end(outcome, wall_clock());
    recorder_.record_outcome(status_);
    return exit_code_of(outcome.phase);
  }

 private:
  // Asked each time, since a pod's name may not resolve at first.
  [[nodiscard]] bool may_be_first() const {
    if (hosts_.node_rank) return hosts_.node_rank == 0;
    return hosts_.is_first ? *hosts_.is_first : names_this_machine(hosts_.first_host().host);
  }

  // Of several commands on the first host's machine, the one that gets the port is the first.
  std::optional<Error> try_to_listen() {
    try {
      rendezvous_ = std::make_unique<RendezvousServer>(plan_.job.spec, request_);
      return std::nullopt;
    } catch (const Error& error) {
      return Error(error.kind(), error.what(),
                   "end the program that holds the port, or choose another on every host");
    }
  }

  // Returns the ending, if this host got neither the endpoint nor a welcome.
  std::optional<Outcome> join() {
    const Endpoint first = hosts_.first_host();
    const Duration timeout = plan_.job.spec.failure_policy.start_timeout;
    Countdown time(timeout, kLongestHostTurn), port_time(kWaitForPort, kWaitForPort / 2);
    std::optional<Instant> put_off_at;
    for (const Pacer pacer(1s);; pause(std::max<Duration>(pacer.pause(), 50ms))) {
      if (const auto& request = stop_requests_.check())
        return Outcome{Phase::Cancelled, request->why};
      const auto unbound = may_be_first() ? try_to_listen() : std::nullopt;
      if (rendezvous_) return std::nullopt;

      request_.waited = now() - put_off_at.value_or(now());
      auto answer = ask_to_join(first, request_);
      if (auto* welcome = std::get_if<Welcome>(&answer)) {
        welcome_ = std::move(*welcome);
        if (welcome_.node > 0) return std::nullopt;
        throw Error(ErrorKind::Conflict, first.text() + " gave this host the first one's number",
                    "check what listens there");
      }
      const auto& [why, is_answer] = std::get<NoWelcome>(answer);
      if (is_answer && !put_off_at) put_off_at = now();
      if (is_answer || !unbound) port_time = {kWaitForPort, kWaitForPort / 2};
      if (unbound && port_time.is_over()) throw Error(*unbound);
      if (time.is_over()) return never_joined(first, timeout, why);
      show(formatted("Waiting for the first host, at {}{}.", first.text(),
                     is_answer ? ": " + why : ""));
    }
  }

  [[nodiscard]] Outcome never_joined(const Endpoint& first, Duration timeout,
                                     const std::string& why) const {
    return Outcome::failure(
        {.reason = Reason::LaunchFailed,
         .message =
             formatted("After {}, the first host (node 0), at {}, had not let this one join.",
                       format_duration(timeout), first.text()),
         .hint = formatted("Run the same line there{}, and look for a firewall. If it is only "
                           "slow, raise `failurePolicy.startTimeout`.",
                           hosts_.node_rank ? " with --node-rank 0"
                                            : ", with --rdzv-conf is_host=1 if that address is "
                                              "not its own"),
         .evidence = {{"The last try", {}, {why}}}});
  }

  void show(const std::string& message) {
    if (status_.message == message) return;
    status_.enter(Phase::Pending, message, wall_clock());
    recorder_.record(Event::of_phase(status_, wall_clock()));
    recorder_.record(status_);
  }

  void pause(Duration length) {
    Poller poller;
    stop_requests_.watch(poller);
    poller.wait_until(now() + length);
  }

  const LaunchPlan& plan_;
  const HostsSpec& hosts_;
  int alive_;
  JoinRequest request_;
  StopRequests stop_requests_;
  Recorder recorder_;
  JobStatus status_;
  std::unique_ptr<RendezvousServer> rendezvous_;
  Welcome welcome_;
};

class HostsWorker : public BackendWorker {
 public:
  int lead(LaunchPlan& plan, const LeaderOptions& options) override {
    const JoinRequest request = JoinRequest::of(plan.job.spec);
    auto role = Joiner(plan, options, request).run();
    if (const int* code = std::get_if<int>(&role)) return *code;
    const bool is_sure = names_this_machine(hosts_of(plan.job.spec).first_host().host);
    return lead_hosts(plan, options, std::move(std::get<0>(role)),
                      is_sure ? std::nullopt : std::optional(request));
  }

  [[nodiscard]] bool is_evicted_by_signals() const override { return true; }
};

}  // namespace

void brief_own_agent(const LaunchPlan& plan, const std::string& key, const LeaderAddress& leader) {
  const JobDirectory job(plan.dir);
  const JobSpec& spec = plan.job.spec;
  write_record(OwnBriefing::path_in(job.launch(1)),
               OwnBriefing{.key = key, .briefing = {plan.id, job.checkpoint_dir(spec), spec}});
  LeaderAddress patient = leader;
  patient.patience = std::min(kWaitForLeader, spec.failure_policy.start_timeout / 2);
  write_record(job.launch(1).leader_address(), patient);
}

bool is_abandoned(const LaunchPlan& plan, const StopRequest& request) {
  return request.force && !path_exists(JobDirectory(plan.dir).cancel_request());
}

BackendWorker& hosts_worker() {
  static HostsWorker worker;
  return worker;
}

}  // namespace muster
