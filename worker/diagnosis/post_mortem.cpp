#include "worker/diagnosis/post_mortem.h"

#include "common/sequences.h"
#include "common/text/pattern.h"
#include "worker/diagnosis/abort_message.h"
#include "worker/diagnosis/exit_cause.h"
#include "worker/diagnosis/known_errors.h"
#include "worker/diagnosis/other_stacks.h"
#include "worker/diagnosis/places.h"
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/stalled_rank.h"
#include "worker/diagnosis/symptoms.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

// Of a rank that left no word of its own, only its launcher saw the end. torchrun's summary names
// each rank's pid, and mp.spawn names the first to fail. Both name others' signals too.
ExitStatus exit_by_launchers_word(const ProcessSnapshot& rank, const Strings& output) {
  const RE2 by_pid(
      formatted(R"(exitcode *: (-?\d+)\)?(?: local_rank: \d+)? \(pid: {}\))", rank.pid));
  const RE2 by_number(formatted(R"(process {} terminated with (?:exit code (\d+)|signal (SIG\w+)))",
                                rank.told_local_rank.value_or(-1)));
  for (const auto& line : output) {
    if (int code = 0; RE2::PartialMatch(line, by_pid, &code))
      return code < 0 ? ExitStatus{.signal = -code} : ExitStatus{.code = code};
    std::string code, name;
    if (!RE2::PartialMatch(line, by_number, &code, &name)) continue;
    for (int signal = 1; signal < NSIG; ++signal) {
      if (signal_name(signal) == name) return {.signal = signal};
    }
    return {.code = static_cast<int>(parse_integer(code).value_or(kUnseenExit))};
  }
  return {.code = kUnseenExit};
}

EndedProcess failure_of(const RankView& view) {
  const ProcessSnapshot& probe = *view.probe;
  ProcessReport report = *view.command;
  const bool is_killed = probe.gone > 0 && !probe.exit;
  if (!is_killed) report.signal = 0;
  if (is_killed && probe.pid != report.pid) {
    const ExitStatus exit = exit_by_launchers_word(probe, report.last_output);
    report.exit_code = exit.code;
    report.signal = exit.signal;
  }
  report.rank = view.rank;
  report.ended = true;
  report.stopped = false;
  report.place.reset();
  if (probe.pid != report.pid) report.exception.clear();
  if (!is_killed) report.exit_code = probe.exit ? probe.exit->code.value_or(1) : 1;
  if (probe.raised && probe.raised->fatal) report.exit_code = 1;
  add_exit_cause(probe, report);
  // Its launcher ended it as it was exiting for this.
  if (report.exception.empty() && probe.raised && has_failed(probe) && probe.crash_signal == 0) {
    report.exception = headline(*probe.raised);
    report.place = origin(*probe.raised);
  }
  // A launcher's output has its own traceback, and those of all its ranks.
  const bool needs_output = report.exception.empty() && (probe.crash_signal != 0 || !is_killed);
  if (probe.pid != report.pid && !needs_output) report.last_output.clear();
  return {view.host, std::move(report)};
}

// The failures of the ranks that launchers started, in the order in which they went on each node.
std::vector<EndedProcess> failures_within(const AttemptSnapshot& snapshot) {
  std::vector<const RankView*> gone;
  for (const RankView& view : snapshot.ranks) {
    const ProcessSnapshot* probe = view.probe;
    if (probe != nullptr && probe->gone > 0 && !is_launcher(snapshot.spec, *probe) &&
        (has_failed(*probe) || !probe->exit))
      gone.push_back(&view);
  }
  std::stable_sort(gone.begin(), gone.end(),
                   [](auto* a, auto* b) { return a->probe->gone < b->probe->gone; });
  std::vector<EndedProcess> failures;
  std::map<int, int> earlier_on_node;
  for (const RankView* view : gone) {
    const ProcessSnapshot& probe = *view->probe;
    const bool is_first = earlier_on_node[probe.slot]++ == 0;
    // A launcher kills the rest when one fails.
    if (!has_failed(probe) && (!is_first || probe.stopped || !view->command->failed())) continue;
    failures.push_back(failure_of(*view));
  }
  return failures;
}

std::string ended_by_timeout(const AttemptSnapshot& snapshot, const ProcessReport& victim) {
  const std::string rank = naming({victim.rank});
  if (victim.signal == SIGABRT && victim.exception.empty()) {
    return formatted(" NCCL's watchdog then ended {} at its time-out: \"{}\"", rank,
                     abort_message(victim.last_output));
  }
  return formatted(" {} own time-out then ended {}.",
                   snapshot.is_native() ? "The program's" : "PyTorch's", rank);
}

// The rank that the watchdog ends is the one that waited, and its Python line is beside the point.
Verdict stall_without_culprit(const AttemptSnapshot& snapshot, const ProcessReport& victim) {
  const bool is_unobserved = snapshot.ranks[victim.rank].probe == nullptr ||
                             std::ranges::any_of(snapshot.ranks, &RankView::is_unobserved);
  return {.reason = Reason::RankStalled,
          .message = "A collective did not end, and no rank can be singled out." +
                     ended_by_timeout(snapshot, victim),
          .hint = is_unobserved
                      ? kUnobservedHint
                      : "Compare the ranks' lines below, and set NCCL_DEBUG=INFO. If it only "
                        "needed longer, raise the group's `timeout`."};
}

std::optional<Verdict> cause_among_ranks(const AttemptSnapshot& snapshot,
                                         const ProcessReport& culprit,
                                         const std::optional<Verdict>& stall) {
  const std::string error = fatal_error(culprit);
  const bool is_collateral = is_caused_by_another(culprit);
  bool in_init = false, in_ddp = false, in_new_group = false;
  for (const ProcessSnapshot* process : snapshot.ranks[culprit.rank].processes) {
    in_init |= process->join && process->join->state == JoinState::Failed;
    in_ddp |= process->model && !process->model->built;
    in_new_group |= !process->new_groups.empty() && !process->new_groups.back().formed;
  }
  std::optional<Verdict> found;
  if (is_collateral || in_init) found = doubled_ranks(snapshot, false);
  if (!found && (is_collateral || in_ddp)) found = differing_models(snapshot);
  if (!found && in_init) found = misfit_world(snapshot);
  if (!found && (is_collateral || in_new_group)) found = differing_groups(snapshot);
  if (found || !is_collateral) return found;

  found = hidden_exception(snapshot);
  if (!found) found = stray_call(snapshot);
  if (!found) found = mismatch_on_record(snapshot);
  if (!found && tells_of_wrong_size(error)) found = mismatch_by_place(snapshot);
  // A stall that was seen says more, and may have found what the late rank waited for in turn.
  const auto has_raised = [&](int rank) {
    const ProcessSnapshot* probe = rank < snapshot.size() ? snapshot.ranks[rank].probe : nullptr;
    return probe != nullptr && probe->raised && contains(probe->raised->text, "monitoredBarrier");
  };
  if (!found && (!stall || std::ranges::any_of(stall->culprits, has_raised)))
    found = late_for_barrier(snapshot);
  if (!found && stall && tells_of_timeout(error)) {
    found = stall;
    found->message += ended_by_timeout(snapshot, culprit);
  }
  if (!found) found = late_for_barrier(snapshot);
  if (!found) found = departed_rank(snapshot);
  if (!found && culprit.signal == SIGABRT && tells_of_watchdog(error))
    found = stall_without_culprit(snapshot, culprit);
  return found;
}

// A C++ rank prints no traceback, and its line is only the last that it was seen at.
void reword_for_native(const ProcessReport& culprit, Verdict& verdict) {
  if (verdict.reason == Reason::RankFailed && !culprit.exception.empty() &&
      !is_caused_by_another(culprit)) {
    verdict.hint =
        verdict.location.empty()
            ? "Its last output has the whole message."
            : "It was thrown at that line or after it. In gdb, `catch throw` shows where.";
  } else if (verdict.reason == Reason::RankKilled && !verdict.location.empty()) {
    verdict.message += " The line is the last that it was seen at.";
  }
}

Verdict judge(const AttemptSnapshot& snapshot, LaunchMode of_each,
              const std::vector<EndedProcess>& failures, const std::optional<Verdict>& stall) {
  const ProcessReport& culprit = first_culprit(failures).report;
  Verdict verdict = judge_failure(snapshot, of_each, failures);
  if (verdict.reason == Reason::LaunchFailed) return verdict;

  std::vector<int> told;
  if (auto cause = cause_among_ranks(snapshot, culprit, stall)) {
    verdict = std::move(*cause);
  } else {
    name_known_error(snapshot, culprit, verdict);
    point_at_crashed_worker(snapshot.ranks[culprit.rank], snapshot.spec.working_dir, verdict);
    if (snapshot.is_native()) reword_for_native(culprit, verdict);
    if (!verdict.evidence.empty()) told = verdict.culprits;
  }
  const auto has_probe = [](const RankView& view) { return view.probe != nullptr; };
  if (std::any_of(snapshot.ranks.begin(), snapshot.ranks.end(), has_probe)) {
    append(verdict.evidence, places_of(snapshot, Waits(snapshot), verdict.culprits, told));
  }
  return verdict;
}

}  // namespace

Verdict post_mortem(const AttemptSnapshot& snapshot, const std::vector<EndedProcess>& processes,
                    const std::optional<Verdict>& stall) {
  if (snapshot.spec.launch == LaunchMode::Rank)
    return judge(snapshot, LaunchMode::Rank, processes, stall);
  // A launcher that fails before it has started its ranks leaves only victims among the others.
  const int first = first_culprit(processes).report.rank;
  const auto own = snapshot.ranks.begin() + first;
  const bool has_ranks =
      std::any_of(own, own + snapshot.topology.node_of(first).size(), [&](const RankView& it) {
        return it.probe != nullptr && !is_launcher(snapshot.spec, *it.probe);
      });
  const auto failures = has_ranks ? failures_within(snapshot) : std::vector<EndedProcess>{};
  return failures.empty() ? judge(snapshot, LaunchMode::Node, processes, stall)
                          : judge(snapshot, LaunchMode::Rank, failures, stall);
}

Verdict post_mortem(const AttemptSnapshot& snapshot, int rank) {
  return judge(snapshot, LaunchMode::Rank, {failure_of(snapshot.ranks[rank])}, std::nullopt);
}

}  // namespace muster
