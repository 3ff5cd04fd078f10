#include "worker/diagnosis/post_mortem.h"

#include "worker/diagnosis/fate.h"
#include "worker/diagnosis/known_errors.h"
#include "worker/diagnosis/places.h"
#include "worker/diagnosis/rules.h"
#include "worker/diagnosis/symptoms.h"
#include "worker/diagnosis/wording.h"

namespace muster {
namespace {

// What the launcher has said of a rank that left no word of its own.
int signal_named_in(const Words& output) {
  const std::string text = join(output, "\n");
  for (const int signal : {SIGKILL, SIGSEGV, SIGABRT, SIGBUS}) {
    if (contains(text, signal_name(signal))) return signal;
  }
  return SIGKILL;
}

// The failures of the ranks that launchers started, in the order in which they went on each node.
std::vector<EndedProcess> failures_within(const Scene& scene) {
  std::vector<const RankView*> gone;
  for (const RankView& view : scene.ranks) {
    const Sighting* probe = view.probe;
    if (probe != nullptr && probe->gone > 0 && !is_launcher(scene.spec, *probe) &&
        (has_failed(*probe) || !probe->exit))
      gone.push_back(&view);
  }
  std::stable_sort(gone.begin(), gone.end(),
                   [](auto* a, auto* b) { return a->probe->gone < b->probe->gone; });
  std::vector<EndedProcess> failures;
  std::map<int, int> earlier_on_node;
  for (const RankView* view : gone) {
    const Sighting& probe = *view->probe;
    const bool is_first = earlier_on_node[probe.slot]++ == 0;
    // A launcher kills the rest when one fails.
    if (!has_failed(probe) && (!is_first || probe.stopped || !view->command->failed())) continue;
    ProcessReport report = *view->command;
    report.rank = view->rank;
    report.ended = true;
    report.stopped = false;
    report.place.reset();
    report.exit_code = probe.exit ? probe.exit->code.value_or(1) : 0;
    if (!has_failed(probe) && probe.pid != report.pid)
      report.signal = signal_named_in(report.last_output);
    if (has_failed(probe)) report.signal = 0;
    add_fate(probe, report);
    failures.push_back({view->host, std::move(report)});
  }
  return failures;
}

std::optional<Verdict> cause_among_ranks(const Scene& scene, const ProcessReport& culprit,
                                         const std::optional<Verdict>& stall) {
  const std::string error = fatal_error(culprit);
  const bool is_collateral = is_caused_by_another(culprit);
  const Sighting* probe = scene.ranks[culprit.rank].probe;
  const bool in_init = probe != nullptr && probe->join && probe->join->state == JoinState::Failed;
  const bool in_ddp = probe != nullptr && probe->model && !probe->model->built;
  std::optional<Verdict> found;
  if (is_collateral || in_init) found = doubled_ranks(scene, false);
  if (!found && (is_collateral || in_ddp)) found = differing_models(scene);
  if (!found && in_init) found = misfit_world(scene);
  if (found || !is_collateral) return found;

  found = hidden_exception(scene);
  if (!found) found = mismatch_on_record(scene);
  if (!found && tells_of_wrong_size(error)) found = mismatch_by_place(scene);
  if (!found && stall && tells_of_timeout(error)) {
    found = stall;
    found->message += formatted(" PyTorch's own time-out then ended {}.", naming({culprit.rank}));
  }
  return found ? found : departed_rank(scene);
}

}  // namespace

Verdict post_mortem(const Scene& scene, const std::vector<EndedProcess>& processes,
                    const std::optional<Verdict>& stall) {
  JobSpec spec = scene.spec;
  std::vector<EndedProcess> failures;
  if (spec.launch == LaunchMode::Node) failures = failures_within(scene);
  // A launcher that fails for a reason of its own leaves only victims among the ranks.
  const ProcessReport& command = first_culprit(processes).report;
  const bool has_ranks =
      std::any_of(scene.ranks.begin(), scene.ranks.end(), [&](const RankView& it) {
        return it.command != nullptr && it.command->rank == command.rank && it.probe != nullptr &&
               !is_launcher(spec, *it.probe);
      });
  if (failures.empty() || !has_ranks) {
    failures = processes;
  } else {
    spec.launch = LaunchMode::Rank;
  }
  const ProcessReport& culprit = first_culprit(failures).report;
  Verdict verdict = judge_failure(spec, failures);
  if (verdict.reason == Reason::LaunchFailed) return verdict;

  std::vector<int> told;
  if (auto cause = cause_among_ranks(scene, culprit, stall)) {
    verdict = std::move(*cause);
  } else {
    name_known_error(scene, culprit, verdict);
    told = verdict.culprits;
  }
  const auto has_probe = [](const RankView& view) { return view.probe != nullptr; };
  if (std::any_of(scene.ranks.begin(), scene.ranks.end(), has_probe)) {
    for (auto& place : places_of(scene, Waits(scene), verdict.culprits, told))
      verdict.evidence.push_back(std::move(place));
  }
  return verdict;
}

}  // namespace muster
