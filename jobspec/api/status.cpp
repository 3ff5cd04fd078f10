#include "jobspec/api/status.h"

#include <algorithm>

namespace muster {
namespace {

// For what is counted up, so that a status from outside cannot make it overflow.
constexpr int kMostCounted = 1'000'000'000;

// A condition that has never held is left out, as Kubernetes' own jobs do.
void set_condition(std::vector<Condition>& conditions, Condition next) {
  const auto found = std::find_if(conditions.begin(), conditions.end(),
                                  [&](const Condition& known) { return known.type == next.type; });
  if (found == conditions.end()) {
    if (next.status == "True") conditions.push_back(std::move(next));
  } else if (found->status != next.status) {
    *found = std::move(next);
  }
}

std::optional<TimeUse> use_of(Phase phase) {
  switch (phase) {
    case Phase::Pending:
    case Phase::Suspended: return TimeUse::Queued;
    case Phase::Starting: return TimeUse::Starting;
    case Phase::Running: return TimeUse::Training;
    case Phase::Restarting: return TimeUse::Restarting;
    default: return std::nullopt;
  }
}

}  // namespace

Verdict unreadable_metric(const std::string& name, const std::string& text) {
  return {.reason = Reason::UnreadableMetric,
          .culprits = {0},
          .message = formatted("{} was printed as \"{}\", which is not one number.", name, text),
          .hint = formatted("Print it as `{}=0.31`, call `muster.report`, or give a pattern whose "
                            "first group is the number.",
                            name)};
}

bool is_final(Phase phase) {
  return phase == Phase::Succeeded || phase == Phase::Failed || phase == Phase::Cancelled;
}

int exit_code_of(Phase phase) {
  return phase == Phase::Succeeded ? 0 : phase == Phase::Cancelled ? 130 : 1;
}

Outcome Outcome::failure(Verdict verdict) {
  std::string message = verdict.message;
  return {Phase::Failed, std::move(message), std::move(verdict)};
}

Outcome Outcome::disruption(Verdict verdict) {
  std::string message = verdict.message + " The job is queued again.";
  return {Phase::Pending, std::move(message), std::move(verdict)};
}

Type Outcome::describe() {
  using S = Outcome;
  return record<S>(
      "Ending", "How a launch ends.",
      {field("phase", &S::phase, "`Pending` if another launch is to follow.").required(),
       field("message", &S::message, "For the job's status."),
       field("verdict", &S::verdict, "Why, unless it succeeded or was cancelled."),
       field("notRestarted", &S::not_restarted, "For the job's status.")});
}

void keep_conditions(std::vector<Condition>& conditions, Phase phase,
                     const std::optional<Verdict>& verdict, const std::string& message,
                     Timestamp time) {
  const auto set = [&](const char* type, bool holds) {
    set_condition(conditions, {type, holds ? "True" : "False",
                               verdict ? name_of(verdict->reason) : name_of(phase), message, time});
  };
  set("Running", phase == Phase::Running);
  set("Suspended", phase == Phase::Suspended);
  set("Complete", phase == Phase::Succeeded);
  set("Failed", phase == Phase::Failed || phase == Phase::Cancelled);
}

bool is_about_a_bad_node(const Verdict& verdict) {
  using enum Reason;
  return verdict.reason != NodeLost && verdict.reason != Preempted && verdict.reason != TimeLimit &&
         verdict.reason != Unknown;
}

void exclude(std::vector<ExcludedNode>& excluded, const ExcludedNode& node) {
  const auto known = std::ranges::find(excluded, node.node, &ExcludedNode::node);
  if (known != excluded.end() && known->until >= node.until) return;
  if (known != excluded.end()) excluded.erase(known);
  excluded.push_back(node);
}

void JobStatus::enter(Phase next, std::string why, Timestamp time) {
  if (!time_spent && !start_time) time_spent.emplace().as_of = time;
  if (time_spent && (next != phase || !time_spent->current))
    time_spent->turn_to(use_of(next), time);
  phase = next;
  message = std::move(why);
  if (next == Phase::Running && !start_time) start_time = time;
  if (is_final(next)) completion_time = time;
  if (is_final(next) || next == Phase::Pending) {
    for (auto& rank : ranks) {
      if (rank.phase == RankPhase::Running) rank.phase = RankPhase::Stopped;
    }
    if (!attempts.empty() && !attempts.back().end_time) attempts.back().end_time = time;
  }
  keep_conditions(conditions, next, verdict, message, time);
}

void JobStatus::end(const Outcome& outcome, Timestamp time) {
  if (outcome.phase != Phase::Pending) {
    verdict = outcome.verdict;
    not_restarted = outcome.not_restarted;
  } else if (outcome.verdict) {
    if (!attempts.empty() && !attempts.back().end_time) attempts.back().verdict = outcome.verdict;
    // A requeue at the time limit is the job's own plan.
    if (outcome.verdict->reason != Reason::TimeLimit && disruptions < kMostCounted) ++disruptions;
  }
  enter(outcome.phase, outcome.message, time);
}

void JobStatus::update_time_spent(Timestamp time) {
  if (!time_spent && phase == Phase::Pending && !start_time)
    time_spent = {.current = TimeUse::Queued, .as_of = time};
  if (!time_spent) return;
  time_spent->bring_up_to(time);
  if (submit_time) time_spent->open_at(*submit_time);
}

Event Event::normal(std::string reason, std::string message, Timestamp time) {
  return {
      .time = time, .type = "Normal", .reason = std::move(reason), .message = std::move(message)};
}

Event Event::warning(const Verdict& verdict, Timestamp time) {
  return {.time = time,
          .type = "Warning",
          .reason = name_of(verdict.reason),
          .message = verdict.message};
}

Event Event::of_phase(const JobStatus& status, Timestamp time) {
  Event event = normal(name_of(status.phase), status.message, time);
  if (status.phase == Phase::Failed) event.type = "Warning";
  return event;
}

Type Evidence::describe() {
  using S = Evidence;
  return record<S>("Evidence", "Something that a verdict rests on.",
                   {field("title", &S::title, "What it is."),
                    field("ranks", &S::ranks, "Whose it is.").kept_empty(),
                    field("lines", &S::lines, "Its text.").kept_empty()});
}

Type Verdict::describe() {
  using S = Verdict;
  return record<S>(
      "Verdict", "Why a job failed, or what it is warned of.",
      {field("reason", &S::reason, "The kind of cause.").required(),
       field("culprits", &S::culprits, "The ranks at fault, without their victims.").kept_empty(),
       field("location", &S::location, "The innermost frame of the user's own code, if known."),
       field("source", &S::source, "The text of that line."),
       field("message", &S::message, "What happened."), field("hint", &S::hint, "What to try."),
       field("evidence", &S::evidence, "Last output, and stacks grouped by rank.").kept_empty(),
       field("over", &S::over,
             "True on a warning of a stall or a straggler once the job has moved on.")});
}

Type Breakpoint::describe() {
  using S = Breakpoint;
  return record<S>(
      "Breakpoint", "Where a rank waits in a debugger.",
      {field("location", &S::location, "The file, line and function."),
       field("attach", &S::attach, "The command that connects to the debugger."),
       field("readsInput", &S::reads_input, "Whether it also reads the input of `muster run`.")});
}

Type RankStatus::describe() {
  using S = RankStatus;
  return record<S>(
      "RankStatus", "One rank of the newest attempt.",
      {field("rank", &S::rank, "Its RANK.").required(), field("node", &S::node, "Its host."),
       field("pid", &S::pid, "Its process; under `launch: node`, its node's command."),
       field("phase", &S::phase, "`Stopped` means that muster ended it.").required(),
       field("step", &S::step, "The last step that it reported."),
       field("gpus", &S::gpus, "The GPUs that it was given.").kept_empty(),
       field("exitCode", &S::exit_code, "If it exited."),
       field("signal", &S::signal, "If a signal ended it."),
       field("breakpoint", &S::breakpoint, "While it is in a debugger.")});
}

Type Condition::describe() {
  using S = Condition;
  return record<S>(
      "Condition", "A condition in Kubernetes' style. One that has never held is absent.",
      {field("type", &S::type, "`Running`, `Suspended`, `Complete` or `Failed`.").required(),
       field("status", &S::status, "`True` or `False`.").required(),
       field("reason", &S::reason, "The verdict's reason, or the phase."),
       field("message", &S::message, "The job's message at the change."),
       field("lastTransitionTime", &S::last_transition_time, "When it changed.").required(),
       field("observedGeneration", &S::observed_generation,
             "On Kubernetes: the generation that it is of.")});
}

Type Master::describe() {
  return record<Master>("Master", "Where the ranks meet.",
                        {field("addr", &Master::addr, "MASTER_ADDR.").required(),
                         field("port", &Master::port, "MASTER_PORT.").required()});
}

Type Attempt::describe() {
  using S = Attempt;
  return record<S>(
      "Attempt", "One start of the ranks.",
      {field("number", &S::number, "From 1, over the whole job.")
           .between(0, kMostCounted)
           .required(),
       field("launch", &S::launch, "The grant of nodes that it ran in.").required(),
       field("nodes", &S::nodes, "How many it ran on."),
       field("worldSize", &S::world_size, "How many ranks it had."),
       field("startTime", &S::start_time, "When it began.").required(),
       field("endTime", &S::end_time, "When it ended."),
       field("verdict", &S::verdict, "Why, if another attempt was to follow."),
       field("step", &S::step, "The step that it had reached when it failed."),
       field("resumedStep", &S::resumed_step, "The step of the checkpoint that it went on from."),
       field("savedStep", &S::saved_step, "The step of the last that it was seen to save."),
       field("stepSeconds", &S::step_seconds, "How long its steps took."),
       field("warm", &S::warm,
             "Of a restart under `warmRestart`: whether every rank came from a standby."),
       field("whyCold", &S::why_cold, "If not, the reason.")});
}

Type LaunchState::describe() {
  using S = LaunchState;
  return record<S>(
      "LaunchState", "One set of pods on Kubernetes.",
      {field("number", &S::number, "From 1.").between(0, kMostCounted),
       field("podsCreated", &S::pods_created,
             "Whether all were created, so that one that is missing was deleted."),
       field("sequence", &S::sequence, "Of the leader's report that this status has."),
       field("earlierSettled", &S::earlier_settled,
             "Whether no rank of the launch before can still run."),
       field("rejections", &S::rejections,
             "Launches in a row before it, of which a node rejected a pod.")
           .between(0, kMostCounted),
       field("notBefore", &S::not_before, "When its pods may be created, after such a launch."),
       field("pods", &S::pods, "How many it has had, once some have replaced lost ones.")
           .between(0, kMostCounted),
       field("avoidUntil", &S::avoid_until,
             "How long its pods wait for other nodes than the excluded ones."),
       field("triesExcluded", &S::tries_excluded, "Whether that wait is over."),
       field("hasNoOtherNodes", &S::has_no_other_nodes,
             "Whether the scheduler had none that were only busy."),
       field("notifierCreated", &S::notifier_created,
             "If the operator ended the job, whether it has made the pod that sends `notify`.")});
}

Type ExcludedNode::describe() {
  using S = ExcludedNode;
  return record<S>("ExcludedNode", "A node that new launches avoid.",
                   {field("node", &S::node, "Its name.").required(),
                    field("reason", &S::reason, "As a verdict's.").required(),
                    field("message", &S::message, "What happened on it.").kept_empty(),
                    field("until", &S::until, "When it may be used again.").required()});
}

Type JobStatus::describe() {
  using S = JobStatus;
  return record<S>(
      "JobStatus", "What muster knows of a job.",
      {field("id", &S::id, "The name and a random suffix.").required(),
       field("dir", &S::dir, "The job's directory."),
       field("remoteDir", &S::remote_dir, "Over ssh: its directory on the host."),
       field("schedulerId", &S::scheduler_id,
             "The number of its Slurm job, or of the allocation that it runs in."),
       field("phase", &S::phase, "Where it is in its life.").required(),
       field("message", &S::message, "Why it waits, or how it ended.").kept_empty(),
       field("conditions", &S::conditions, "The phase, for tools that wait.").kept_empty(),
       field("submitTime", &S::submit_time, "When it was submitted."),
       field("startTime", &S::start_time, "When its ranks first started."),
       field("completionTime", &S::completion_time, "When it ended."),
       field("restarts", &S::restarts, "Restarts after a rank's failure.").between(0, kMostCounted),
       field("uncountedRestarts", &S::uncounted_restarts,
             "Those of them that do not count towards `maxRestarts`: by a rule, or to replace "
             "a node.")
           .between(0, kMostCounted),
       field("disruptions", &S::disruptions, "Launches lost through no fault of the job.")
           .between(0, kMostCounted),
       field("notRestarted", &S::not_restarted,
             "Why it failed with restarts left, or that none was left."),
       field("timeSpent", &S::time_spent, "Where its time has gone."),
       field("profile", &S::profile, "Where its steps go, once its probes have seen some."),
       field("master", &S::master, "Where the ranks meet."),
       field("step", &S::step, "The lowest step that a rank reported."),
       field("metrics", &S::metrics, "The latest from the lowest rank that reports any.")
           .kept_empty(),
       field("notFinite", &S::not_finite,
             "Metrics whose latest value is NaN or infinite. They are not in `metrics`."),
       field("unreadable", &S::unreadable,
             "Metrics whose latest value was not one number, with what was printed. They are not "
             "in `metrics`."),
       field("score", &S::score, "Where it stands on `metrics.objective`."),
       field("history", &S::history,
             "On Kubernetes: some of the newest attempt's reports, evenly spread."),
       field("ranks", &S::ranks, "Every rank, once the nodes are known.").kept_empty(),
       field("verdict", &S::verdict, "Only on a job that failed."),
       field("warnings", &S::warnings, "One for each cause and place.").kept_empty(),
       field("places", &S::places,
             "Where each group of ranks is, or was when the job was stopped, unless the verdict "
             "says."),
       field("attempts", &S::attempts, "Each start of the ranks.").kept_empty(),
       field("versions", &S::versions,
             "Of `python` and `torch`, as the ranks' probes saw them. Where ranks differ, each."),
       field("excludedNodes", &S::excluded_nodes, "Nodes that the job's next launch avoids."),
       field("observedGeneration", &S::observed_generation,
             "On Kubernetes: the generation that the operator last acted on."),
       field("ready", &S::ready, "On Kubernetes: running ranks, of all, as in `6/8`."),
       field("launch", &S::launch, "On Kubernetes: the newest set of pods.")});
}

Type Event::describe() {
  using S = Event;
  return record<S>(
      "Event", "One line of a job's event log.",
      {field("format", &S::format, "The version of this form."),
       field("time", &S::time, "When it happened.").required(),
       field("type", &S::type, "`Normal` or `Warning`.").required(),
       field("reason", &S::reason, "A phase, a verdict's reason, or a request.").required(),
       field("message", &S::message, "What happened.").kept_empty()});
}

}  // namespace muster
