#include "backends/slurm/slurm_platform.h"

#include <unistd.h>

#include <algorithm>

#include "backends/slurm/commands.h"
#include "backends/slurm/deputy.h"
#include "backends/slurm/outcomes.h"
#include "backends/slurm/requeue_state.h"
#include "backends/slurm/spec.h"
#include "common/os/network.h"
#include "common/sequences.h"
#include "store/excluded_nodes.h"
#include "worker/leader/master_choice.h"

namespace muster {
namespace {

constexpr Duration kLongestSearch = 10s;

// Left to Slurm where it can, so that its record says TIMEOUT and an extension is honoured.
bool leader_enforces_limit(const JobSpec& spec) {
  return spec.time_limit && *spec.time_limit % 1min != 0s;
}

bool is_node_loss(const Outcome& outcome) {
  return outcome.verdict && outcome.verdict->reason == Reason::NodeLost;
}

}  // namespace

SlurmPlatform::SlurmPlatform(const LaunchPlan& plan, const LeaderOptions& options, SlurmNodes nodes,
                             SlurmCommands commands, Recorder& recorder)
    : plan_(plan),
      launch_(options.launch),
      nodes_(std::move(nodes)),
      pass_input_(options.pass_input),
      recorder_(recorder),
      directory_(JobDirectory(plan.dir).launch(launch_)),
      scheduler_(std::move(commands)) {
  make_directories(directory_.path());
  touch(directory_.heartbeat());
  heartbeat_.emplace(kHeartbeat, [file = directory_.heartbeat()] { touch(file); });
}

std::optional<Outcome> SlurmPlatform::prepare(JobStatus& status, StopRequests& stop_requests) {
  stop_requests_ = &stop_requests;
  RequeueState inherited = read_requeue_state(plan_, launch_);
  status = std::move(inherited.status);
  std::erase_if(status.excluded_nodes, [](const auto& it) { return it.until <= wall_clock(); });
  if (!status.excluded_nodes.empty()) remembered_until_ = status.excluded_nodes.back().until;
  if (is_final(status.phase))
    announce("It had already ended, and a job ends once. Submit it again.");
  if (is_final(status.phase) || inherited.refusal) return inherited.refusal;
  announce(formatted("Launch {}. `muster logs {}` shows what its ranks print.", launch_, plan_.id));
  if (inherited.wait > 0s) {
    status.enter(Phase::Starting,
                 formatted("Waiting {} for any rank of the last launch to be stopped.",
                           approximate(inherited.wait)),
                 wall_clock());
    recorder_.record(Event::of_phase(status, wall_clock()));
    recorder_.record(status);
  }
  for (const Instant until = now() + inherited.wait;;) {
    if (const auto& request = stop_requests.check()) return Outcome{Phase::Cancelled, request->why};
    if (now() >= until) return std::nullopt;
    sleep_for(100ms);
  }
}

std::unique_ptr<Agents> SlurmPlatform::start_agents(const LaunchFacts& facts, int leader_port) {
  const JobSpec& spec = plan_.job.spec;
  if (const auto& renewal = slurm_of(spec).requeue_at_time_limit;
      is_batch() && renewal && launch_ < renewal->max_launches)
    renewal_clock_.emplace(*renewal, spec.time_limit, leader_enforces_limit(spec), now());
  publish(facts, leader_port);
  // A container cannot mount a folder that is not there yet.
  std::error_code left_to_the_agents;
  if (const std::string& folder = spec.checkpoint_dir; !folder.empty())
    fs::create_directories(folder, left_to_the_agents);
  if (is_batch() && spec.outlives_a_node() && nodes_.hosts.size() > 1)
    start_deputies(plan_, nodes_.hosts, scheduler_.commands());
  return std::make_unique<ClusterAgents>(plan_, facts, nodes_.launcher, pass_input_);
}

void SlurmPlatform::complete(LaunchFacts& facts) const {
  const JobSpec& spec = plan_.job.spec;
  facts.hosts = nodes_.hosts;
  facts.asks_before_restart = true;
  facts.last_call = spec.failure_policy.start_timeout;
  facts.can_move = is_batch() && spec.failure_policy.max_disruptions > 0;
  if (spec.outlives_a_node()) {
    const auto in_step = parse_integer(setting("SLURM_STEP_NUM_NODES").value_or(""));
    facts.granted_nodes =
        static_cast<int>(nodes_.hosts.empty() ? in_step.value_or(spec.nodes_with_spares())
                                              : std::ssize(nodes_.hosts));
  }
  if (spec.nodes > 1) {
    const std::string name = nodes_.hosts.empty() ? host_name() : nodes_.hosts[0];
    facts.master_choices = master_choices(name, resolve(name), own_addresses());
  }
  if (is_batch()) facts.enforces_time_limit = leader_enforces_limit(spec);
}

void SlurmPlatform::publish(const LaunchFacts& facts, int port) const {
  const FailurePolicy& policy = plan_.job.spec.failure_policy;
  write_record(directory_.leader_address(),
               LeaderAddress{.host = host_name(),
                             .addresses = facts.master_choices.empty() ? Strings{"127.0.0.1"}
                                                                       : facts.master_choices,
                             .port = port,
                             .patience = std::min(kLongestSearch, policy.start_timeout / 4),
                             .pid = getpid()});
}

bool SlurmPlatform::may_ask_scheduler(const Supervisor& supervisor,
                                      const std::optional<StopRequest>& request) const {
  return request || asks_time_next_ || supervisor.was_signalled() ||
         supervisor.awaits_restart_approval() || (supervisor.has_bad_node() && !sought_a_way_);
}

void SlurmPlatform::on_tick(Supervisor& supervisor, const std::optional<StopRequest>& request,
                            Moment time) {
  if (request && !request->by_signal) cancellation_ = {Phase::Cancelled, request->why};
  const bool signalled = (request && request->by_signal) || supervisor.was_signalled();
  const bool must_ask = (signalled && !std::exchange(asked_about_signal_, true)) ||
                        supervisor.awaits_restart_approval();
  if (must_ask && !job_state_.outcome) {
    // `muster cancel` leaves its request before it runs scancel.
    if (const auto& fresh = stop_requests_->check_afresh(); fresh && !fresh->by_signal)
      cancellation_ = {Phase::Cancelled, fresh->why};
    auto suspect = supervisor.suspect(time);
    if (!suspect && signalled && !cancellation_) suspect = node_given_up();
    job_state_ = scheduler_.ask(suspect);
    if (signalled && !job_state_.answered && is_batch()) {
      // Not final, for Slurm may be about to requeue the job. Its queue will tell a controller.
      const Verdict unknown{.reason = Reason::Unknown,
                            .message = "Slurm stopped the job, and could not be asked why.",
                            .hint = "`sacct`, or the site's administrators, may know."};
      job_state_ = {false, Outcome{Phase::Pending, unknown.message, unknown}, true};
    }
    if (job_state_.outcome) {
      // SIGKILL follows after Slurm's KillWait, not ours, so this may be the last word.
      const Outcome outlook = cancellation_.value_or(*job_state_.outcome);
      recorder_.record_outlook(outlook);
      announce(outlook);
      supervisor.interrupt(outlook, time);
    }
    if (supervisor.awaits_restart_approval() && supervisor.has_bad_node())
      supervisor.set_can_move(way_around(supervisor.excluded_nodes()).has_value());
    supervisor.allow_restart();
  }
  // Before the first attempt, a node with a lesser fault is used if there is no way around it.
  if (supervisor.has_bad_node() && !std::exchange(sought_a_way_, true) && !must_ask)
    supervisor.set_can_move(way_around(supervisor.excluded_nodes()).has_value());
  remember(supervisor.excluded_nodes());
  if (request && (cancellation_ || !job_state_.outcome))
    supervisor.cancel(request->why, request->force, time);
  if (!request && !job_state_.outcome && !supervisor.outcome()) watch_time(supervisor);
}

void SlurmPlatform::remember(const std::vector<ExcludedNode>& excluded) {
  const Timestamp before = remembered_until_;
  for (const ExcludedNode& node : excluded) {
    if (node.until <= before) continue;
    remembered_until_ = std::max(remembered_until_, node.until);
    disk_queue().post([home = ExcludedNodes::of_job(plan_.dir), node] {
      try {
        if (home) home->add(node);
      } catch (const Error& error) {
        print_error(formatted("muster-agent: {}\n", error.what()));
      }
    });
  }
}

std::optional<Avoidance> SlurmPlatform::way_around(std::vector<ExcludedNode> excluded) const {
  JobSpec spec = plan_.job.spec;
  if (!is_batch() || spec.failure_policy.max_disruptions == 0 || excluded.empty())
    return std::nullopt;
  // The submitter's variables may have chosen these.
  SlurmSpec& slurm = spec.sections.edit<SlurmSpec>();
  slurm.partition = setting("SLURM_JOB_PARTITION").value_or(slurm.partition);
  slurm.account = setting("SLURM_JOB_ACCOUNT").value_or(slurm.account);
  std::ranges::reverse(excluded);
  Avoidance avoided =
      NodeChoice(spec, scheduler_.excluded_hosts(), clean_for_slurm(current_environment()))
          .avoid(excluded);
  return contains(avoided.nodes, excluded[0].node) ? std::optional(avoided) : std::nullopt;
}

void SlurmPlatform::watch_time(Supervisor& supervisor) {
  if (!renewal_clock_) return;
  RenewalClock& clock = *renewal_clock_;
  if (asks_time_next_) {
    const auto answer = scheduler_.ask_time();
    if (const auto renewal = clock.hear(answer, now())) supervisor.renew(*renewal);
  }
  asks_time_next_ = clock.wants_to_ask(now());
}

void SlurmPlatform::announce(const std::string& text) const {
  if (!nodes_.launcher.command.empty())
    print_error_later(formatted("muster: {}: {}\n", plan_.id, printable(text)));
}

void SlurmPlatform::announce(const Outcome& outcome) {
  const std::string text = outcome.message + (outcome.verdict ? " " + outcome.verdict->hint : "");
  if (std::exchange(announced_, text) != text) announce(text);
}

std::optional<Verdict> SlurmPlatform::node_given_up() const {
  if (plan_.job.spec.outlives_a_node()) return std::nullopt;  // Slurm lets such a job run on.
  const Strings down = scheduler_.hosts_down();
  const Topology topology = Topology::requested(plan_.job.spec);
  for (int node = 0; node < std::ssize(nodes_.hosts) && node < topology.node_count(); ++node) {
    if (!contains(down, nodes_.hosts[node])) continue;
    return Verdict{.reason = Reason::NodeLost,
                   .culprits = topology.nodes.at(node).rank_numbers(),
                   .message = formatted("Slurm lost {} (node {}).", nodes_.hosts[node], node),
                   .hint = "`sinfo -R` says what became of it."};
  }
  return std::nullopt;
}

void SlurmPlatform::ask_at_the_end(const Outcome& own) {
  if (job_state_.outcome || std::exchange(asked_at_the_end_, true)) return;
  // When Slurm gives a node up, srun kills the others' agents, which then look lost too.
  job_state_ = scheduler_.ask(
      is_node_loss(own) ? std::optional(node_given_up().value_or(*own.verdict)) : std::nullopt);
}

void SlurmPlatform::review(Supervisor& supervisor, Moment /*time*/) {
  ask_at_the_end(*supervisor.outcome());
  if (job_state_.outcome) supervisor.excuse_ranks();
}

std::optional<Outcome> SlurmPlatform::lack_of_memory(const JobStatus& status) const {
  // srun also tells of a rank that was killed alone, and that its agent outlived.
  const auto was_outlived = [&](const auto& attempt) {
    return attempt.launch == launch_ && attempt.verdict &&
           attempt.verdict->reason == Reason::OutOfMemory;
  };
  if (std::ranges::any_of(status.attempts, was_outlived)) return std::nullopt;
  return step_out_of_memory(plan_.job.spec, read_or_empty(directory_.own_log()));
}

Outcome SlurmPlatform::conclude(Outcome own, const JobStatus& status) {
  remember(status.excluded_nodes);
  ask_at_the_end(own);
  if (is_node_loss(own) || (own.verdict && own.verdict->reason == Reason::LaunchFailed))
    own = lack_of_memory(status).value_or(own);
  if (is_node_loss(own)) own = Outcome::disruption(*own.verdict);
  Outcome outcome = job_state_.outcome.value_or(own);
  // In an allocation, the request may be only what `muster run` made of Slurm's SIGTERM.
  const bool stopped =
      outcome.phase == Phase::Cancelled || (outcome.phase == Phase::Pending && is_batch());
  if (cancellation_ && stopped) return *cancellation_;
  return outcome.phase == Phase::Pending ? seek_another_launch(std::move(outcome), status)
                                         : outcome;
}

Outcome SlurmPlatform::seek_another_launch(Outcome disruption, const JobStatus& status) {
  Verdict cause = *disruption.verdict;
  if (!is_batch()) return Outcome::failure(cause);
  const auto avoided = way_around(status.excluded_nodes);
  const auto requeued = [&] {
    if (avoided) scheduler_.exclude_hosts(avoided->list);
    return disruption;
  };
  if (job_state_.requeued) return requeued();
  if (is_about_a_bad_node(cause) && !avoided) {
    cause.hint += " Slurm has too few other nodes for the job.";
    return Outcome::failure(cause);
  }
  if (cause.reason != Reason::TimeLimit) {
    if (auto refusal = too_many_disruptions(plan_.job.spec, status.disruptions + 1, cause))
      return *refusal;
  }
  recorder_.record_outlook(disruption);
  disk_queue().wait_until_done();  // The next launch goes on from it.
  const auto refusal = scheduler_.requeue();
  // Slurm may have got there first.
  if (!refusal || scheduler_.ask(cause).requeued) return requeued();
  cause.hint = sentence("The job could not be requeued: " + *refusal);
  return Outcome::failure(cause);
}

void SlurmPlatform::before_exit(const Outcome& outcome) {
  announce(outcome);
  disk_queue().wait_until_done();
  const bool slurm_knows = job_state_.outcome && !job_state_.requeued;
  if (outcome.phase == Phase::Cancelled && !slurm_knows) scheduler_.cancel();
}

}  // namespace muster
