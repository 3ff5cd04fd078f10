#include "unit/simulation/world.h"

#include <algorithm>

#include "backends/slurm/requeue_state.h"
#include "worker/agent/desired_state.h"

namespace muster::simulation {
namespace {

constexpr Duration kTick = 250ms;
constexpr Duration kNodeTimeout = 4s;
constexpr Duration kLongestLife = 10min;

}  // namespace

World::World(unsigned seed, Safeguards safeguards)
    : random_(seed),
      safeguards_(safeguards),
      is_local_(chance(0.4)),
      hazard_(0.002 * between(0, 8)),
      loss_(0.1 * between(0, 5)),
      calm_from_(time_ + up_to(1min)),
      next_launch_at_(time_) {
  spec_.nodes = between(1, 4);
  spec_.ranks_per_node = between(1, 2);
  spec_.failure_policy = {.max_restarts = between(0, 4),
                          .max_disruptions = between(0, 3),
                          .start_timeout = 10s,
                          .node_timeout = kNodeTimeout,
                          .grace_period = 1s};
  if (spec_.nodes > 1 && chance(0.4)) spec_.spare_nodes = between(1, 2);
  if (chance(0.4)) spec_.min_nodes = between(1, spec_.nodes);
  if (chance(0.1)) spec_.time_limit = 1s + up_to(10s);
}

RunResult World::run() {
  const auto is_alive = [](const Agent& agent) { return !agent.is_dead; };
  for (const Instant deadline = time_ + kLongestLife; violation_.empty(); time_ += kTick) {
    deliver();
    if (next_launch_at_ && time_ >= *next_launch_at_) start_launch();
    if (leader_) run_leader();
    for (Agent& agent : agents_) run_agent(agent);
    cancel_requested_ |= mishap(0.1);
    look_as_a_controller();
    check_ranks();
    if (seen_outcome_ && !leader_ && !next_launch_at_ && network_.empty() &&
        std::ranges::none_of(agents_, is_alive))
      break;
    if (time_ >= deadline) violate("the job did not end");
  }
  if (violation_.empty()) check_outcome();
  return {violation_, seen_outcome_.value_or(JobStatus{})};
}

void World::send(const std::function<void()>& arrive) {
  const bool is_rough = time_ < calm_from_;
  if (is_rough && chance(loss_)) return;
  for (int copies = is_rough && chance(0.2) ? 2 : 1; copies > 0; --copies)
    network_.push_back(
        {time_ + (is_rough && chance(0.3) ? up_to(chance(0.1) ? 8s : 1s) : 0s), arrive});
}

void World::deliver() {
  std::vector<Message> due;
  std::erase_if(network_, [&](Message& message) {
    if (message.due > time_) return false;
    due.push_back(std::move(message));
    return true;
  });
  std::ranges::shuffle(due, random_);
  for (const Message& message : due) message.arrive();
}

void World::start_agents() {
  ++crew_;
  for (next_node_ = 0; next_node_ < spec_.nodes_with_spares();) add_agent();
}

void World::add_agent() {
  const int node = next_node_++;
  agents_.push_back({.crew = crew_,
                     .launch = leader_->launch,
                     .node = node,
                     .report = {.host = formatted("host{}", node), .ready = true},
                     .lease_ends = time_ + kNodeTimeout,
                     .report_at = time_ + up_to(500ms)});
}

void World::run_agent(Agent& agent) {
  if (agent.is_dead) return;
  if (mishap(0.5) || (time_ >= agent.lease_ends &&
                      (safeguards_.ranks_die_with_their_lease || time_ >= agent.lease_ends + 20s)))
    return kill_agent(agent);
  if (spec_.outlives_a_node() && agent.node > 0 && mishap(2)) return kill_agent(agent);
  if (mishap(0.5)) agent.frozen_until = time_ + up_to(2 * kNodeTimeout);
  if (mishap(1)) agent.cut_until = time_ + up_to(3 * kNodeTimeout);
  if (time_ < agent.frozen_until) return;
  run_ranks(agent);
  if (time_ >= agent.report_at) report(agent);
}

void World::run_ranks(Agent& agent) {
  if (!agent.has_ranks) return;
  auto& processes = agent.report.processes;
  if (ProcessReport& process = processes[between(0, spec_.ranks_per_node - 1)];
      !process.ended && mishap(4)) {
    process.ended = true;
    process.exit_code = 1;
    if (chance(0.3)) process.exception = "RuntimeError: Connection closed by peer";
    if (chance(0.3)) process.exception = "ValueError: a bad batch";
    if (chance(0.1)) process.exception = "RuntimeError: uncorrectable ECC error encountered";
    agent.report_at = time_;
  }
  if (time_ < agent.ranks_end) return;
  const bool were_all_running = std::ranges::none_of(processes, &ProcessReport::ended);
  if (were_all_running && !agent.is_stopping)
    ++nodes_finished_[{agent.launch, agent.report.attempt}];
  for (ProcessReport& process : processes) {
    if (!std::exchange(process.ended, true)) process.stopped = agent.is_stopping;
  }
  agent.has_ranks = false;
  agent.report.swept = agent.is_stopping;
  agent.report_at = time_;
}

void World::apply(Agent& agent, const DesiredState& desired) {
  if (agent.is_dead || time_ < agent.frozen_until || time_ < agent.cut_until) return;
  const AgentAction action = action_for(desired, agent.applied, agent.report.attempt);
  agent.applied = std::max(agent.applied, desired.version);
  if (action == AgentAction::None) return;
  if (action == AgentAction::Leave) return kill_agent(agent);
  agent.report_at = time_;
  if (action == AgentAction::Stop) {
    if (!std::exchange(agent.is_stopping, true)) agent.ranks_end = time_ + up_to(desired.grace);
    agent.report.swept = !agent.has_ranks || !safeguards_.agents_sweep_before_they_say_so;
    return;
  }
  if (agent.has_ranks) violate("a node was sent on to another attempt while its ranks ran");
  agent.report.attempt = desired.attempt.attempt;
  agent.report.processes.clear();
  agent.report.swept = agent.is_stopping = action == AgentAction::Skip;
  if (action == AgentAction::Skip) return;
  const std::pair started(agent.launch, agent.report.attempt);
  Given& given = given_.try_emplace(started, Given{desired.plan.world_size}).first->second;
  if (given.world_size != desired.plan.world_size) violate("ranks were told different worlds");
  if (given.world_size < spec_.fewest_nodes() * spec_.ranks_per_node ||
      given.world_size > spec_.world_size())
    violate("a world had a size that the job does not allow");
  for (const RankPlace& place : desired.plan.ranks) {
    agent.report.processes.push_back({.rank = place.rank, .pid = 7});
    if (place.rank >= given.world_size || !given.ranks.insert(place.rank).second)
      violate("a rank was given twice, or lay outside its world");
  }
  agent.has_ranks = true;
  agent.ranks_end = time_ + 1s + up_to(8s);
  if (started < newest_started_) violate("an attempt started after a later one");
  newest_started_ = started;
}

void World::report(Agent& agent) {
  agent.report_at = time_ + (time_ < calm_from_ ? 2 * kTick : report_interval(spec_));
  ++agent.report.sequence;
  if (time_ < agent.cut_until) return;
  send([this, &agent, report = agent.report, sent_at = time_] {
    if (!leader_ || agent.crew != crew_ || !leader_->supervisor || time_ < leader_->frozen_until)
      return;
    leader_->supervisor->hear(agent.node, report, moment());
    send([&agent, sent_at] {
      agent.lease_ends = std::max(agent.lease_ends, sent_at + kNodeTimeout);
    });
  });
}

// Its watchdog kills its ranks. Only a leader that is its parent learns of it at once.
void World::kill_agent(Agent& agent) {
  agent.is_dead = true;
  agent.has_ranks = false;
  if (is_local_ && leader_ && leader_->supervisor && agent.crew == crew_)
    leader_->supervisor->lose(agent.node, "has gone", moment());
}

void World::start_launch() {
  next_launch_at_.reset();
  if (recorded_outcome_) return;
  const auto before = on_disk_;
  leader_ = {.launch = ++launches_,
             .status = before ? before->status_after_requeue(wall()) : JobStatus{},
             .may_start_at = time_};
  leader_->report.launch = launches_;
  if (is_final(leader_->status.phase)) return leader_.reset();
  if (!before) return;
  const Verdict cause = before->cause_of_requeue();
  if (auto refusal = too_many_disruptions(spec_, leader_->status.disruptions, cause))
    return end_launch(*refusal);
  if (safeguards_.waits_out_the_last_launch)
    leader_->may_start_at += time_to_outlast(heartbeat_, wall(), kNodeTimeout);
}

void World::run_leader() {
  Leader& leader = *leader_;
  if (mishap(0.5)) return lose_leader(!is_local_ && chance(0.7));
  if (mishap(0.5)) leader.frozen_until = time_ + up_to(2 * kNodeTimeout);
  if (time_ < leader.frozen_until) return;
  if (wall() >= heartbeat_ + kHeartbeat || !leader.supervisor) heartbeat_ = wall();
  if (!leader.supervisor) {
    if (time_ < leader.may_start_at) return;
    leader.supervisor.emplace(spec_, leader.status, LaunchFacts{.number = leader.launch}, moment());
    start_agents();
  }
  Supervisor& supervisor = *leader.supervisor;
  if (cancel_requested_) supervisor.cancel("Cancelled on request.", chance(0.1), moment());
  // As an operator does, in place of a node that it takes for lost.
  if (!is_local_ && next_node_ < spec_.most_node_numbers() && mishap(5)) add_agent();
  supervisor.advance(moment());
  for (Agent& agent : agents_) {
    if (agent.crew != crew_ || agent.is_dead || agent.applied == supervisor.desired_version())
      continue;
    send([this, &agent, desired = supervisor.desired(agent.node)] { apply(agent, desired); });
  }
  if (!supervisor.take_events().empty() || supervisor.outcome()) record(supervisor.status());
  if (!supervisor.outcome()) return;

  if (is_local_) {
    for (Agent& agent : agents_) kill_agent(agent);
    if (supervisor.restart_on_new_agents(moment())) return start_agents();
  }
  leader.status = supervisor.status();
  const Outcome outcome = *supervisor.outcome();
  const bool lost_a_node = outcome.verdict && outcome.verdict->reason == Reason::NodeLost;
  end_launch(lost_a_node && !is_local_ ? Outcome::disruption(*outcome.verdict) : outcome);
}

void World::end_launch(Outcome outcome) {
  leader_->status.end(outcome, wall());
  leader_->report.outlook = std::move(outcome);
  record(leader_->status);
  // A scheduler may requeue a job just as it ends.
  lose_leader(leader_->status.phase == Phase::Pending || (!is_local_ && mishap(20)));
}

void World::lose_leader(bool requeue) {
  leader_.reset();
  ++crew_;
  if (requeue) next_launch_at_ = time_ + up_to(2s);
  for (Agent& agent : agents_) {
    if (is_local_) kill_agent(agent);
  }
}

void World::record(const JobStatus& status) {
  leader_->report.status = status;
  ++leader_->report.sequence;
  on_disk_ = leader_->report;
  send([this, report = leader_->report] {
    if (!received_ || !report.is_older_than(*received_)) received_ = report;
  });
}

void World::look_as_a_controller() {
  using enum Observation::State;
  if (!chance(0.3)) return;
  JobStatus status = recorded_outcome_.value_or(JobStatus{});
  if (!recorded_outcome_) {
    const auto state = mishap(10) ? Unknown : leader_ ? Active : next_launch_at_ ? Queued : Gone;
    const bool rest_is_newer = received_ && (!on_disk_ || on_disk_->is_older_than(*received_));
    Reconciled result = reconcile({.report = rest_is_newer ? received_ : on_disk_,
                                   .observation = {state},
                                   .cancel_requested = cancel_requested_},
                                  wall());
    status = std::move(result.status);
    if (result.record_outcome) recorded_outcome_ = status;
  }
  if (seen_outcome_ && to_json(*seen_outcome_) != to_json(status)) violate("the job ended twice");
  if (is_final(status.phase)) seen_outcome_ = std::move(status);
}

void World::check_ranks() {
  for (const Agent& agent : agents_) {
    if (agent.has_ranks && std::pair(agent.launch, agent.report.attempt) != newest_started_)
      violate("two attempts were alive at once");
  }
}

void World::check_outcome() {
  const JobStatus& status = *seen_outcome_;
  if (status.restarts - status.uncounted_restarts.value_or(0) > spec_.failure_policy.max_restarts)
    violate("it restarted too often");
  if (status.phase == Phase::Succeeded &&
      nodes_finished_[newest_started_] * spec_.ranks_per_node != given_[newest_started_].world_size)
    violate("it succeeded, though its last attempt did not finish");
  if (status.phase == Phase::Failed && !status.verdict) violate("it failed with no verdict");
  if (status.phase == Phase::Cancelled && !cancel_requested_) violate("nobody had cancelled it");
  for (const Attempt& attempt : status.attempts) {
    const bool is_last = &attempt == &status.attempts.back();
    if (!attempt.end_time || (!is_last && !attempt.verdict))
      violate("an attempt is unaccounted for");
  }
  if (status.time_spent && status.time_spent->total() > time_ - Instant(1h))
    violate("it spent more time than there was");
}

void World::violate(const std::string& what) {
  if (violation_.empty())
    violation_ = formatted("{}, after {}", what, format_duration(time_ - Instant(1h)));
}

}  // namespace muster::simulation
