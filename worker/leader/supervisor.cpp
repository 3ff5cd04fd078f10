#include "worker/leader/supervisor.h"

#include <algorithm>

#include "worker/diagnosis/other_stacks.h"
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
      roster_(new_roster()),
      topology_(Topology::of(spec_, static_cast<int>(roster_.members().size()))) {
  status_.master = launch_.master_choices.empty() ? std::optional(launch_.master) : std::nullopt;
  status_.ranks.clear();
  if (!status_.time_spent) status_.time_spent = {.as_of = start.wall};
  job_has_stepped_ = status_.step.has_value();
  if (!launch_.time_limit_awaits_all_nodes) limit_from_ = start.steady;
  enter(Phase::Starting,
        formatted("Calling the roll of {}.", counted(std::ssize(roster_.all()), "node")), start);
  if (std::ssize(roster_.all()) < spec_.nodes_with_spares()) {
    events_.push_back(
        Event::normal("FewerNodes",
                      formatted("The launch has {} of the {} that the job can use.",
                                roster_.all().size(), counted(spec_.nodes_with_spares(), "node")),
                      start.wall));
  }
}

Roster Supervisor::new_roster() const {
  const int size = launch_.granted_nodes.value_or(spec_.nodes_with_spares());
  return {size, std::min(size, spec_.nodes)};
}

void Supervisor::hear(int number, NodeReport report, Moment time) {
  Node& known = roster_.node(number);
  // Any other job leaves it to its platform, which may know more of how the agent ended.
  if (!report.farewell.empty() && spec_.outlives_a_node()) lose(number, report.farewell, time);
  if (known.lost || !report.farewell.empty() || report.sequence <= known.report.sequence) return;
  const bool was_signalled = known.report.signal != 0;
  known.heard_at = time.steady;
  known.report = std::move(report);
  if (known.report.signal != 0 && !was_signalled)
    blame_node(known, "was sent " + signal_name(known.report.signal), time);
  if (!known.report.log_error.empty()) warn_of_disk(known.report.log_error, time);
  if (!is_current(known)) return;
  note_warmth(known.report, time);
  note_steps(known.report, time);
  if (number == 0 || known.report.logged) note_score(number, known.report, time);
  if (known.report.has_standbys && spec_.spare_nodes > 0 &&
      !std::exchange(spares_may_prepare_, true))
    ++version_;
  for (const auto& process : known.report.processes) {
    const bool has_just_ended =
        process.ended && ended_at_.emplace(process.rank, time.steady).second;
    if (!has_just_ended || !process.failed()) continue;
    if (failures_.empty()) first_failure_at_ = time.steady;
    has_true_failure_ = has_true_failure_ || !is_caused_by_another(process);
    failures_.push_back({known.report.host, process});
  }
}

// An event gets the status recorded at once, and a sweep is waiting for these two.
void Supervisor::note_score(int node, const NodeReport& report, Moment time) {
  // Of the nodes that have something to give, the first is heard.
  const auto is_heard = [node](std::optional<int>& first, bool gives) {
    if (gives) first = std::min(node, first.value_or(node));
    return node == first.value_or(0);
  };
  if (!report.history.empty() && is_heard(history_node_, true)) status_.history = report.history;
  for (Verdict& warning : metric_warnings(spec_, report)) warn(std::move(warning), time);
  if (!report.score || !spec_.metrics || !spec_.metrics->objective) return;
  const Objective& objective = *spec_.metrics->objective;
  const auto has_it = [&](const Progress& it) { return it.rank == 0 && it.has(objective.metric); };
  if (!is_heard(scoring_node_, report.logged ? has_it(*report.logged)
                                             : std::ranges::any_of(report.progress, has_it)))
    return;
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
  for (const Node& node : roster_.all()) {
    if (node.heard_at) roster_.node(node.number).heard_at = time.steady;
  }
}

void Supervisor::advance(Moment time) {
  check_nodes(time);
  if (stage_ == Stage::RollCall) pardon_nodes(time);
  if (stage_ != Stage::RollCall && stage_ != Stage::Ended) heed_checks(time);
  if (stage_ != Stage::Stopping && stage_ != Stage::Ended) check_time_limit(time);
  if (stage_ == Stage::RollCall || stage_ == Stage::Pausing) check_replacements(time);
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

void Supervisor::begin_attempt(Moment time) {
  attempt_ = status_.attempts.empty() ? 1 : status_.attempts.back().number + 1;
  status_.attempts.push_back({.number = attempt_,
                              .launch = launch_.number,
                              .start_time = time.wall,
                              .nodes = topology_.node_count(),
                              .world_size = topology_.world_size()});
  spares_may_prepare_ = knows_first_step_ = false;
  history_node_ = scoring_node_ = std::nullopt;
  profiler_ = {};
  checks_.forget_failure();
  failures_.clear();
  has_true_failure_ = false;
  goodput_ = {account(), attempt_ > 1};
  attempt_began_at_ = time.steady;
  ended_at_.clear();
  hang_detector_ = {};
  finding_.reset();
  paused_at_.reset();
  status_.places.clear();
  mark_over(status_.warnings, {});
  stage_ = Stage::Running;
  ++version_;
  if (status_.phase == Phase::Starting) {
    status_.message = formatted("Starting {}.", counted(topology_.world_size(), "rank"));
  }
}

std::string Supervisor::running_message() const {
  return formatted("Running {} on {}.", counted(topology_.world_size(), "rank"),
                   counted(topology_.node_count(), "node"));
}

void Supervisor::watch_ranks(Moment time) {
  // An agent's heartbeat goes on while it hangs on a dead mount, starting its ranks.
  const Duration timeout = spec_.failure_policy.start_timeout;
  bool all_started = true, all_ended = true;
  for (Node* member : roster_.members()) {
    Node& node = *member;
    if (!is_current(node) && time.steady >= attempt_began_at_ + timeout)
      return give_up(node, "did not start its ranks within " + format_duration(timeout), time);
    all_started &= is_current(node);
    for (const auto& process : node.report.processes) {
      all_started &= process.launch_error.empty();
      all_ended &= process.ended;
    }
    all_ended &= is_current(node);
  }
  if (all_started && status_.phase != Phase::Running)
    enter(Phase::Running, running_message(), time);
  heed_breakpoints(time);
  if (failures_.empty()) {
    if (!all_ended) return check_for_hangs(time);
    mark_over(status_.warnings, {});
    for (auto& warning : HangDetector::last_look(snapshot())) warn(std::move(warning), time);
    status_.places.clear();
    blame_benched_node(time);
    const std::string done = topology_.world_size() == 1
                                 ? "The rank finished."
                                 : formatted("All {} ranks finished.", topology_.world_size());
    stop(Outcome{Phase::Succeeded, done}, done, kGraceForLeftovers, time);
  } else if (all_ended || has_true_failure_ || time.steady >= first_failure_at_ + kWaitForCulprit) {
    stop(std::nullopt, judge_attempt().message, grace_after_failure(), time);
  }
}

void Supervisor::finish_stopping(Moment time) {
  for (Node* node : roster_.members()) {
    if (node->lost || (is_current(*node) && node->report.swept)) continue;
    // Its silence will soon prove that it has no ranks, and then the job can go on.
    const bool is_fading = spec_.outlives_a_node() && !cancellation_ && !ranks_excused_ &&
                           node->heard_at < time.steady - 2 * report_interval(spec_);
    if (time.steady < stop_deadline_ || is_fading) return;
    give_up(*node, "did not stop its ranks", time);
  }
  if (awaits_storage(time)) return;
  update_profile(snapshot(), time);
  for (const NodeReport* report : current_reports()) {
    if (report != nullptr) has_saved_ |= report->wrote_checkpoint;
  }
  has_saved_ |= status_.attempts.back().saved_step.has_value();
  const bool is_clean = !warn_of_remains(time);
  if (!cause_) return follow_failure(is_clean, time);
  const auto loss = cause_->verdict;
  if (loss && loss->reason == Reason::NodeLost && is_clean && may_replace_nodes(*loss, time) &&
      can_regroup())
    return regroup(*loss, time);
  end(*cause_);
}

// An agent that is dismissed takes with it the output that it still holds.
bool Supervisor::awaits_storage(Moment time) {
  const auto slow = std::ranges::find_if(roster_.members(), [&](const Node* it) {
    return !it->lost && is_current(*it) && it->report.unwritten;
  });
  if (slow == roster_.members().end()) return false;
  const std::string where = name_of_node(**slow);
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
  stalled_pids_ = cause_ ? std::vector<int>{} : stalled_processes(snapshot(), judge_attempt());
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

DesiredState Supervisor::desired(int number) const {
  const Node& node = roster_.node(number);
  DesiredState desired;
  desired.version = version_;
  desired.want = !node.place                 ? Want::Wait
                 : stage_ == Stage::Running  ? Want::Run
                 : stage_ == Stage::Stopping ? Want::Stop
                                             : Want::Wait;
  if (stage_ == Stage::Ended || node.lost) desired.want = Want::Leave;
  desired.attempt = {status_.id, launch_.checkpoint_dir, launch_.master, attempt_,
                     status_.restarts};
  if (desired.want == Want::Run) desired.plan = topology_.nodes[node.place.value_or(0)];
  if (!node.place && node.is_usable() && spares_may_prepare_ && stage_ == Stage::Running)
    desired.plan = plan_for_spare(node);
  const LeaderRoute* route = node.report.route_to(launch_.master.addr);
  desired.interface =
      route != nullptr && !launch_.master_choices.empty() ? route->interface : launch_.interface;
  desired.signal = signal_;
  desired.check = checks_.order_for(number);
  desired.grace = grace_;
  if (desired.want == Want::Stop) desired.stalled = stalled_pids_;
  desired.score = status_.score;
  return desired;
}

// As if it took the last place. Its standbys are renumbered if it takes another.
NodePlan Supervisor::plan_for_spare(const Node& spare) const {
  if (topology_.node_count() < 2 || std::ssize(spare.report.gpus) < spec_.gpus_per_node())
    return {};
  std::vector<NodeOffer> offers;
  for (const Node* node : roster_.members())
    offers.push_back({node->report.host, node->report.gpus});
  offers.back() = {spare.report.host, spare.report.gpus};
  return plan_ranks(spec_, offers).nodes.back();
}

JobStatus Supervisor::status() const {
  JobStatus status = status_;
  const auto spares = std::ranges::count_if(
      roster_.all(), [](const Node& node) { return !node.place && node.is_usable(); });
  if (spares > 0 && stage_ == Stage::Running && status.phase == Phase::Running)
    status.message += formatted(" It has {}.", counted(spares, "spare node"));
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
  return std::ranges::any_of(roster_.members(), [](const Node* node) { return node->lost; });
}

int Supervisor::count_agents() const {
  return static_cast<int>(std::ranges::count_if(
      roster_.all(), [](const Node& node) { return (node.heard_at || node.place) && !node.lost; }));
}

bool Supervisor::is_settled(Instant time) const {
  return std::ranges::all_of(roster_.members(), [&](const Node* node) {
    return !node->heard_at || attempt_ == 0 || (is_current(*node) && node->report.swept) ||
           time >= *node->heard_at + spec_.failure_policy.node_timeout;
  });
}

bool Supervisor::was_signalled() const {
  const auto is_signalled = [](const Node* node) { return node->report.signal != 0; };
  return std::ranges::any_of(roster_.members(), is_signalled) && !may_do_without_some();
}

bool Supervisor::is_current(const Node& node) const {
  return attempt_ > 0 && node.place && node.report.attempt == attempt_;
}

bool Supervisor::is_out_of_time(Moment time) const {
  return launch_.enforces_time_limit && spec_.time_limit && limit_from_ && !paused_at_ &&
         time.steady >= *limit_from_ + *spec_.time_limit;
}

std::vector<const NodeReport*> Supervisor::current_reports() const {
  std::vector<const NodeReport*> reports;
  reports.reserve(roster_.members().size());
  for (const Node* node : roster_.members())
    reports.push_back(is_current(*node) ? &node->report : nullptr);
  return reports;
}

Duration Supervisor::grace_after_failure() const {
  return std::min(spec_.failure_policy.grace_period, kLongestGraceAfterFailure);
}

}  // namespace muster
