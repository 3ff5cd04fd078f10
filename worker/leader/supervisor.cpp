#include "worker/leader/supervisor.h"

#include <algorithm>

#include "common/error.h"
#include "jobspec/plan/device_warnings.h"
#include "worker/leader/master_choice.h"
#include "worker/leader/rank_status.h"
#include "worker/leader/warnings.h"

namespace muster {
namespace {

// How long a victim's failure waits for its culprit's.
constexpr Duration kWaitForCulprit = 2s;
// How long before a stop begins a scheduler's signal may have reached the ranks.
constexpr Duration kSignalLead = kWaitForCulprit + 1s;
constexpr Duration kLongestGraceAfterFailure = 5s;
constexpr Duration kGraceForLeftovers = 2s;
// Beyond the grace period. An agent gives up on the unkillable well within it.
constexpr Duration kTimeToSweep = 30s;
constexpr Duration kLongestWaitForStorage = 1h;

}  // namespace

Supervisor::Supervisor(JobSpec spec, JobStatus status, LaunchFacts launch, Moment start)
    : spec_(std::move(spec)),
      status_(std::move(status)),
      launch_(std::move(launch)),
      started_at_(start.steady),
      roll_call_began_(start.steady),
      topology_(Topology::requested(spec_)),
      nodes_(topology_.node_count()) {
  status_.master = launch_.master_choices.empty() ? std::optional(launch_.master) : std::nullopt;
  status_.ranks.clear();
  if (!status_.time_spent) status_.time_spent = {.as_of = start.wall};
  job_has_stepped_ = status_.step.has_value();
  if (!launch_.time_limit_awaits_all_nodes) limit_from_ = start.steady;
  enter(Phase::Starting,
        formatted("Calling the roll of {}.", counted(topology_.node_count(), "node")), start);
}

void Supervisor::hear(int node, NodeReport report, Moment time) {
  Node& known = nodes_.at(node);
  if (known.lost || report.sequence <= known.report.sequence) return;
  known.heard_at = time.steady;
  known.report = std::move(report);
  if (known.report.signal != 0) {
    blame_node(node, "was sent " + signal_name(known.report.signal), time);
  }
  if (!known.report.log_error.empty()) warn_of_disk(known.report.log_error, time);
  if (!is_current(known)) return;
  note_warmth(known.report, time);
  note_steps(known.report, time);
  if (node == 0) note_score(known.report, time);
  for (const auto& process : known.report.processes) {
    const bool has_just_ended =
        process.ended && ended_at_.emplace(process.rank, time.steady).second;
    if (!has_just_ended || !process.failed()) continue;
    if (failures_.empty()) first_failure_at_ = time.steady;
    has_true_failure_ = has_true_failure_ || !is_caused_by_another(process);
    failures_.push_back({known.report.host, process});
  }
}

void Supervisor::note_steps(const NodeReport& report, Moment time) {
  const auto has_step = [](const Progress& it) { return it.step > 0; };
  const auto has_steps = [](const ProcessSnapshot& it) { return it.steps > 0; };
  if (std::ranges::none_of(report.progress, has_step) &&
      std::ranges::none_of(report.snapshots, has_steps))
    return;
  job_has_stepped_ = true;
  goodput_.saw_step(account(), time.wall);
}

// An event gets the status recorded at once, and a sweep is waiting for these two.
void Supervisor::note_score(const NodeReport& report, Moment time) {
  if (!report.history.empty()) status_.history = report.history;
  for (Verdict& warning : metric_warnings(spec_, report)) warn(std::move(warning), time);
  if (!report.score || !spec_.metrics || !spec_.metrics->objective) return;
  const Objective& objective = *spec_.metrics->objective;
  const Score before = status_.score.value_or(Score{});
  const Score& score = status_.score.emplace(*report.score);
  if (score.diverged && !before.diverged) {
    events_.push_back(Event::warning(
        {.reason = Reason::Diverged, .message = objective.metric + " is not finite."}, time.wall));
  } else if (score.at_milestones.size() > before.at_milestones.size()) {
    events_.push_back(
        Event::normal("Milestone",
                      formatted("{} is {} after {}.", objective.metric, score.at_milestones.back(),
                                counted(score.reports, "report")),
                      time.wall));
  }
}

void Supervisor::lose(int node, const std::string& how, Moment time) {
  if (stage_ == Stage::Ended || std::exchange(nodes_.at(node).lost, true)) return;
  blame_node(node, how, time);
}

void Supervisor::blame_node(int node, const std::string& how, Moment time) {
  // Ranks that only lost a peer are explained by it; a failure of their own came first.
  if (stage_ == Stage::Ended ||
      (stage_ == Stage::Stopping && (cause_ || finding_ || has_true_failure_)))
    return;
  fail(lost_node(node, how), grace_after_failure(), time);
}

Verdict Supervisor::lost_node(int node, const std::string& how) const {
  const bool answered = nodes_[node].heard_at.has_value();
  return {.reason = answered ? Reason::NodeLost : Reason::LaunchFailed,
          .culprits = topology_.nodes[node].rank_numbers(),
          .message = sentence(formatted("The agent on {} {}", name_of_node(node), how)),
          .hint = answered
                      ? "Did the machine go down, run out of memory or lose its network, or did "
                        "someone kill muster-agent?"
                      : "What it printed is in muster.log, in the launch's directory."};
}

std::optional<Verdict> Supervisor::suspect(Moment time) const {
  for (int node = 0; node < topology_.node_count(); ++node) {
    const auto& heard_at = nodes_[node].heard_at;
    if (heard_at && time.steady >= *heard_at + 2 * report_interval(spec_)) {
      return lost_node(node, "has been silent for " + approximate(time.steady - *heard_at));
    }
  }
  return std::nullopt;
}

void Supervisor::fail_roll_call(Verdict verdict, Moment time, std::optional<int> node) {
  if (node) verdict.culprits = topology_.nodes.at(*node).rank_numbers();
  if (stage_ == Stage::RollCall) fail(std::move(verdict), 0s, time);
}

void Supervisor::interrupt(const Outcome& cause, Moment time) {
  excuse_ranks();
  if (stage_ == Stage::Ended) return;
  const Duration grace = spec_.failure_policy.grace_period;
  if (stage_ == Stage::Stopping && grace_ > 0s && grace > grace_) {
    grace_ = grace;
    stop_deadline_ = time.steady + grace + kTimeToSweep;
    ++version_;
  }
  stop(cause, cause.message, grace, time);
}

void Supervisor::cancel(const std::string& why, bool force, Moment time) {
  if (stage_ == Stage::Ended) return;
  if (!cancellation_) cancellation_ = {Phase::Cancelled, why};
  if (stage_ != Stage::Stopping) {
    stop(cancellation_, why, force ? 0s : spec_.failure_policy.grace_period, time);
  } else if (force && grace_ > 0s) {
    grace_ = 0s;
    stop_deadline_ = std::min(stop_deadline_, time.steady + kTimeToSweep);
    ++version_;
  }
}

void Supervisor::book_absence(Moment time, Duration away) {
  account().bring_up_to(time.wall);
  if (const auto use = account().current) account().rebook(away, *use, TimeUse::Queued);
}

void Supervisor::resume(Moment time, Duration away) {
  book_absence(time, away);
  for (Node& node : nodes_) {
    if (node.heard_at) node.heard_at = time.steady;
  }
}

void Supervisor::advance(Moment time) {
  check_nodes(time);
  if (stage_ != Stage::Stopping && stage_ != Stage::Ended) check_time_limit(time);
  if (stage_ == Stage::RollCall) call_roll(time);
  if (stage_ == Stage::Pausing) await_restart(time);
  if (stage_ == Stage::Running) watch_ranks(time);
  if (stage_ == Stage::Stopping) finish_stopping(time);
}

void Supervisor::check_time_limit(Moment time) {
  if (renewal_) {
    const Renewal renewal = *renewal_;
    const Outcome cause = Outcome::disruption(
        {.reason = Reason::TimeLimit,
         .message =
             formatted("The launch neared its time limit of {}.", format_duration(renewal.limit)),
         .hint = "The next resumes only if the script loads its last checkpoint."});
    signal_ = renewal.signal;
    stop(cause, cause.message, renewal.grace, time);
  } else if (spec_.time_limit && is_out_of_time(time)) {
    const std::string limit = format_duration(*spec_.time_limit);
    fail({.reason = Reason::TimeLimit,
          .message = formatted("The job reached its time limit of {}.", limit),
          .hint = "Raise `timeLimit`, or run it again from a checkpoint."},
         spec_.failure_policy.grace_period, time);
  }
}

void Supervisor::check_nodes(Moment time) {
  const Duration timeout = spec_.failure_policy.node_timeout;
  for (int node = 0; node < topology_.node_count(); ++node) {
    if (nodes_[node].heard_at && time.steady >= *nodes_[node].heard_at + timeout) {
      lose(node, "has been silent for " + format_duration(timeout), time);
    }
  }
}

void Supervisor::call_roll(Moment time) {
  std::vector<int> absent, unready;
  for (int node = 0; node < topology_.node_count(); ++node) {
    const NodeReport& report = nodes_[node].report;
    if (report.trouble) return fail(*report.trouble, 0s, time);
    if (!report.ready) (nodes_[node].heard_at ? unready : absent).push_back(node);
  }
  if (absent.empty() && !limit_from_) {
    limit_from_ = time.steady;
    account().bring_up_to(time.wall);
    account().rebook(time.steady - started_at_, TimeUse::Starting, TimeUse::Queued);
  }
  if (absent.empty() && unready.empty()) return start_ranks(time);

  const std::vector<int>& late = absent.empty() ? unready : absent;
  const std::string who = late.size() == 1 ? name_of_node(late[0]) : "nodes " + ranges(late);
  const char* what = !absent.empty()       ? "answer the roll call"
                     : spec_.setup.empty() ? "list the GPUs"
                                           : "finish `setup`";
  status_.message = formatted("Waiting for {} to {}.", who, what);
  const Duration timeout = spec_.failure_policy.start_timeout;
  if (time.steady < roll_call_began_ + timeout) return;
  roll_call_timed_out_ = !absent.empty();
  fail({.reason = Reason::LaunchFailed,
        .message =
            sentence(formatted("After {}, {} did not {}", format_duration(timeout), who, what)),
        .hint = "If it is only slow, raise `failurePolicy.startTimeout`."},
       0s, time);
}

void Supervisor::start_ranks(Moment time) {
  std::vector<NodeOffer> offers;
  std::vector<const NodeReport*> reports;
  for (const Node& node : nodes_) {
    offers.push_back({node.report.host, node.report.gpus, node.report.gpu_fault});
    reports.push_back(&node.report);
  }
  if (!launch_.master_choices.empty()) {
    auto choice = choose_master(launch_.master_choices, reports, topology_);
    if (auto* verdict = std::get_if<Verdict>(&choice)) return fail(std::move(*verdict), 0s, time);
    launch_.master.addr = std::get<std::string>(choice);
    status_.master = launch_.master;
  }
  try {
    topology_ = plan_ranks(spec_, offers);
    are_ranks_placed_ = true;
  } catch (const Error& error) {
    return fail({.reason = Reason::BadDevice,
                 .message = sentence(error.what()),
                 .hint = sentence(error.fix())},
                0s, time);
  }
  for (Verdict& warning : device_warnings(spec_, offers)) warn(std::move(warning), time);
  stage_ = Stage::Pausing;
}

void Supervisor::begin_attempt(Moment time) {
  attempt_ = status_.attempts.empty() ? 1 : status_.attempts.back().number + 1;
  status_.attempts.push_back({attempt_, launch_.number, time.wall});
  failures_.clear();
  has_true_failure_ = false;
  goodput_ = {account(), attempt_ > 1};
  attempt_began_at_ = time.steady;
  ended_at_.clear();
  hang_detector_ = {};
  finding_.reset();
  status_.places.clear();
  mark_over(status_.warnings, {});
  stage_ = Stage::Running;
  ++version_;
  if (status_.phase == Phase::Starting) {
    status_.message = formatted("Starting {}.", counted(topology_.world_size(), "rank"));
  }
}

void Supervisor::watch_ranks(Moment time) {
  // An agent's heartbeat goes on while it hangs on a dead mount, starting its ranks.
  const Duration timeout = spec_.failure_policy.start_timeout;
  for (int node = 0; node < topology_.node_count() && time.steady >= attempt_began_at_ + timeout;
       ++node) {
    if (!is_current(nodes_[node]))
      return lose(node, "did not start its ranks within " + format_duration(timeout), time);
  }
  bool all_started = true, all_ended = true;
  for (const Node& node : nodes_) {
    all_started &= is_current(node);
    for (const auto& process : node.report.processes) {
      all_started &= process.launch_error.empty();
      all_ended &= process.ended;
    }
    all_ended &= is_current(node);
  }
  if (all_started && status_.phase != Phase::Running) {
    enter(Phase::Running,
          formatted("Running {} on {}.", counted(topology_.world_size(), "rank"),
                    counted(topology_.node_count(), "node")),
          time);
  }
  if (failures_.empty()) {
    if (!all_ended) return check_for_hangs(time);
    mark_over(status_.warnings, {});
    for (auto& warning : HangDetector::last_look(snapshot())) warn(std::move(warning), time);
    status_.places.clear();
    const std::string done = topology_.world_size() == 1
                                 ? "The rank finished."
                                 : formatted("All {} ranks finished.", topology_.world_size());
    stop(Outcome{Phase::Succeeded, done}, done, kGraceForLeftovers, time);
  } else if (all_ended || has_true_failure_ || time.steady >= first_failure_at_ + kWaitForCulprit) {
    stop(std::nullopt, judge_attempt().message, grace_after_failure(), time);
  }
}

void Supervisor::finish_stopping(Moment time) {
  for (int node = 0; node < topology_.node_count(); ++node) {
    if (nodes_[node].lost || (is_current(nodes_[node]) && nodes_[node].report.swept)) continue;
    if (time.steady < stop_deadline_) return;
    lose(node, "did not stop its ranks", time);
  }
  if (awaits_storage(time)) return;
  const bool clean = !warn_of_remains(time);
  if (cause_) return end(*cause_);

  Verdict verdict = judge_attempt();
  if (!finding_ && !awaits_approval_) keep_evidence(verdict);
  book_failure(time);
  status_.places.clear();
  const bool nodes_willing = std::none_of(nodes_.begin(), nodes_.end(), [](const Node& node) {
    return node.lost || node.report.signal != 0;
  });
  if (!clean || !nodes_willing || is_out_of_time(time)) {
    Outcome outcome = Outcome::failure(std::move(verdict));
    if (spec_.failure_policy.allows_restarts()) {
      outcome.not_restarted =
          formatted("It was not restarted: {}.", !clean ? "some of its processes cannot be killed"
                                                 : !nodes_willing
                                                     ? "one of its nodes was lost or told to stop"
                                                     : "its time limit has passed");
    }
    return end(std::move(outcome));
  }
  // A scheduler's SIGTERM looks like a failure, and must not spend a restart.
  awaits_approval_ = launch_.asks_before_restart && spec_.failure_policy.allows_restarts() &&
                     !cancellation_ && !std::exchange(restart_allowed_, false);
  if (awaits_approval_ || !plan_restart(std::move(verdict), time)) return;
  stage_ = Stage::Pausing;
  await_restart(time);
}

// An agent that is dismissed takes with it the output that it still holds.
bool Supervisor::awaits_storage(Moment time) {
  const auto slow = std::ranges::find_if(
      nodes_, [&](const Node& it) { return !it.lost && is_current(it) && it.report.unwritten; });
  if (slow == nodes_.end()) return false;
  const std::string where = name_of_node(static_cast<int>(slow - nodes_.begin()));
  const bool is_forced = cancellation_ && grace_ == 0s;
  if (time.steady < stop_deadline_ + (is_forced ? 0s : kLongestWaitForStorage)) {
    status_.message = formatted("Waiting for storage to take the last output on {}.", where);
    return true;
  }
  warn({.reason = Reason::DiskFull,
        .message = formatted("Storage did not take the last output on {}, so logs lack it.", where),
        .hint = "Check the mount of the job's directory there."},
       time);
  return false;
}

// An attempt that fails before its first step was not training, where steps can be seen.
void Supervisor::book_failure(Moment time) {
  bool is_seen = false, has_moved = false;
  for (const NodeReport* report : current_reports()) {
    if (report == nullptr) continue;
    is_seen |= !report->snapshots.empty();
    for (const ProcessSnapshot& seen : report->snapshots) has_moved |= seen.pulse > 0;
  }
  if (job_has_stepped_ || (is_seen && !has_moved)) goodput_.never_stepped(account(), time.wall);
}

void Supervisor::stop(std::optional<Outcome> cause, const std::string& message, Duration grace,
                      Moment time) {
  if (stage_ == Stage::RollCall || stage_ == Stage::Pausing) return end(*cause);
  cause_ = std::move(cause);
  status_.message = message + " Stopping what is left.";
  if (std::exchange(stage_, Stage::Stopping) == Stage::Stopping) return;
  grace_ = grace;
  stop_began_ = time.steady;
  stop_deadline_ = time.steady + grace + kTimeToSweep;
  ++version_;
}

void Supervisor::fail(Verdict verdict, Duration grace, Moment time) {
  const Outcome cause = Outcome::failure(std::move(verdict));
  stop(cause, cause.message, grace, time);
}

void Supervisor::end(Outcome outcome) {
  outcome_ = std::move(outcome);
  awaits_approval_ = false;
  stage_ = Stage::Ended;
  ++version_;
}

void Supervisor::enter(Phase phase, std::string message, Moment time) {
  status_.enter(phase, std::move(message), time.wall);
  events_.push_back(Event::of_phase(status_, time.wall));
}

DesiredState Supervisor::desired(int node) const {
  DesiredState desired;
  desired.version = version_;
  desired.want = stage_ == Stage::Running    ? Want::Run
                 : stage_ == Stage::Stopping ? Want::Stop
                                             : Want::Wait;
  if (stage_ == Stage::Ended || nodes_.at(node).lost) desired.want = Want::Leave;
  desired.attempt = {status_.id, launch_.checkpoint_dir, launch_.master, attempt_,
                     status_.restarts};
  if (desired.want == Want::Run) desired.plan = topology_.nodes[node];
  const LeaderRoute* route = nodes_[node].report.route_to(launch_.master.addr);
  desired.interface =
      route != nullptr && !launch_.master_choices.empty() ? route->interface : launch_.interface;
  desired.signal = signal_;
  desired.grace = grace_;
  if (node == 0) desired.score = status_.score;
  return desired;
}

JobStatus Supervisor::status() const {
  JobStatus status = status_;
  if (are_ranks_placed_) show_ranks(spec_, topology_, current_reports(), status);
  for (RankStatus& rank : status.ranks) {
    const int first_of_node = topology_.node_of(rank.rank).first_rank();
    const auto end = ended_at_.find(spec_.launch == LaunchMode::Node ? first_of_node : rank.rank);
    if (ranks_excused_ && end != ended_at_.end() && end->second >= stop_began_ - kSignalLead)
      rank.phase = RankPhase::Stopped;
  }
  return status;
}

bool Supervisor::has_lost_a_node() const {
  return std::any_of(nodes_.begin(), nodes_.end(), [](const Node& node) { return node.lost; });
}

bool Supervisor::is_settled(Instant time) const {
  return std::all_of(nodes_.begin(), nodes_.end(), [&](const Node& node) {
    return !node.heard_at || attempt_ == 0 || (is_current(node) && node.report.swept) ||
           time >= *node.heard_at + spec_.failure_policy.node_timeout;
  });
}

bool Supervisor::was_signalled() const {
  return std::any_of(nodes_.begin(), nodes_.end(),
                     [](const Node& node) { return node.report.signal != 0; });
}

bool Supervisor::is_current(const Node& node) const {
  return attempt_ > 0 && node.report.attempt == attempt_;
}

bool Supervisor::is_out_of_time(Moment time) const {
  return launch_.enforces_time_limit && spec_.time_limit && limit_from_ &&
         time.steady >= *limit_from_ + *spec_.time_limit;
}

std::vector<const NodeReport*> Supervisor::current_reports() const {
  std::vector<const NodeReport*> reports;
  reports.reserve(nodes_.size());
  for (const Node& node : nodes_) reports.push_back(is_current(node) ? &node.report : nullptr);
  return reports;
}

std::string Supervisor::name_of_node(int node) const {
  std::string host = nodes_[node].report.host;
  if (host.empty() && node < std::ssize(launch_.hosts)) host = launch_.hosts[node];
  if (host.empty()) return formatted("node {}", node);
  return topology_.node_count() == 1 ? host : formatted("{} (node {})", host, node);
}

Duration Supervisor::grace_after_failure() const {
  return std::min(spec_.failure_policy.grace_period, kLongestGraceAfterFailure);
}

}  // namespace muster
