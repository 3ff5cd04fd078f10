// The part of the Supervisor that turns evidence into verdicts and warnings.
#include <algorithm>
#include <set>

#include "worker/diagnosis/other_stacks.h"
#include "worker/diagnosis/post_mortem.h"
#include "worker/leader/breakpoints.h"
#include "worker/leader/supervisor.h"
#include "worker/leader/warnings.h"

namespace muster {
namespace {

// A rank that is blocked in a collective cannot run its handler for SIGTERM.
constexpr Duration kGraceAfterProof = 500ms;
// What the probes of a thousand bystanders saw would take tens of megabytes, and add nothing.
constexpr std::size_t kMostNodesInFull = 64;

}  // namespace

// Time in a debugger counts towards no deadline.
void Supervisor::heed_breakpoints(Moment time) {
  const std::string message = breakpoint_message(spec_, status_.id, current_reports());
  if (paused_at_ && limit_from_) *limit_from_ += time.steady - *paused_at_;
  if (message.empty()) {
    if (std::exchange(paused_at_, {})) status_.message = running_message();
    return;
  }
  if (!std::exchange(paused_at_, time.steady))
    events_.push_back(Event::normal("Breakpoint", message, time.wall));
  status_.message = message;
  has_paused_ = true;
  hang_detector_.restart_timers();
}

void Supervisor::check_for_hangs(Moment time) {
  if (time.steady < next_hang_check_) return;
  next_hang_check_ =
      time.steady + std::clamp<Duration>(topology_.world_size() / 20 * 1ms, 100ms, 1s);
  AttemptSnapshot now = snapshot();
  if (job_has_stepped_ && time.steady >= next_profile_) {
    next_profile_ = time.steady + 1s;
    update_profile(now, time);
  }
  HangDetector::Findings found = hang_detector_.look(std::move(now), time.steady);
  status_.places = std::move(found.places);
  GoodputTracker::saw_stall(account(), found.stalled_for, time.wall);
  mark_over(status_.warnings, found.passing);
  for (Verdict& warning : found.passing) {
    warning.over = false;
    warn(std::move(warning), time);
  }
  for (Verdict& warning : found.lasting) warn(std::move(warning), time);
  finding_ = found.proven ? found.proven : found.timed_out;
  if (!finding_) return;
  keep_evidence(*finding_);
  const Duration grace = grace_after_failure();
  stop(std::nullopt, finding_->message, found.proven ? std::min(grace, kGraceAfterProof) : grace,
       time);
}

void Supervisor::keep_evidence(const Verdict& verdict) {
  evidence_ = {.attempt = attempt_, .master = launch_.master};
  std::set<int> in_full;
  for (const int rank : verdict.culprits) {
    if (in_full.size() < kMostNodesInFull) in_full.insert(topology_.node_of(rank).index);
  }
  for (int node = 0; node < topology_.node_count(); ++node) {
    if (in_full.size() < kMostNodesInFull) in_full.insert(node);
    NodeReport& report = roster_.members()[node]->report;
    auto snapshots = std::exchange(report.snapshots, {});  // so that they are not copied in vain
    NodeReport& kept = evidence_->nodes.emplace_back(report);
    if (in_full.contains(node)) kept.snapshots = snapshots;
    report.snapshots = std::move(snapshots);
  }
}

Verdict Supervisor::judge_attempt() const {
  const AttemptSnapshot now = snapshot();
  if (!finding_) return post_mortem(now, ended_processes(), hang_detector_.last_stall());
  // A rank that could not answer may have given its line as it was stopped.
  Verdict verdict = *finding_;
  if (verdict.reason == Reason::RankStalled && verdict.location.empty() &&
      !verdict.culprits.empty() && verdict.culprits.front() < now.size())
    point_at(now.ranks[verdict.culprits.front()].place(), spec_.working_dir, verdict);
  add_last_look(now, verdict);
  return verdict;
}

// Returns whether anything is still alive.
bool Supervisor::warn_of_remains(Moment time) {
  Strings killed, alive;
  for (const Node& node : roster_.all()) {
    if (!is_current(node)) continue;
    const std::string where = topology_.node_count() > 1 ? " on " + node.report.host : "";
    for (const auto& name : node.report.leftovers) killed.push_back(name + where);
    for (const auto& name : node.report.unkillable) alive.push_back(name + where);
  }
  if (!killed.empty()) {
    warn({.reason = Reason::Leftovers,
          .message = sentence("muster ended what the ranks left running: " +
                              shorten(join(killed, ", "), 600)),
          .hint = "Have the script wait for the processes that it starts."},
         time);
  }
  if (!alive.empty()) {
    warn({.reason = Reason::Leftovers,
          .message = sentence("SIGKILL did not end " + shorten(join(alive, ", "), 600)),
          .hint = "A process that waits on a dead mount or a driver cannot be killed until that "
                  "returns, and neither can another user's."},
         time);
  }
  return !alive.empty();
}

void Supervisor::warn(Verdict warning, Moment time) {
  if (has_paused_ && warning.reason == Reason::Straggler) return;  // It was the person.
  Event event = Event::warning(warning, time.wall);
  if (add_warning(status_.warnings, std::move(warning))) events_.push_back(std::move(event));
}

void Supervisor::warn_of_disk(const std::string& what, Moment time) {
  if (std::exchange(warned_of_disk_, true)) return;
  warn({.reason = Reason::DiskFull,
        .message =
            sentence("muster " + what) + " The job goes on, but its logs and status have gaps.",
        .hint = "Free some space or quota there. Writing resumes by itself."},
       time);
}

std::vector<EndedProcess> Supervisor::ended_processes() const {
  std::vector<EndedProcess> processes = failures_;
  for (const Node& node : roster_.all()) {
    for (const auto& process : node.report.processes) {
      if (is_current(node) && process.stopped) processes.push_back({node.report.host, process});
    }
  }
  return processes;
}

AttemptSnapshot Supervisor::snapshot() const {
  return survey(spec_, topology_, launch_.master, current_reports());
}

}  // namespace muster
