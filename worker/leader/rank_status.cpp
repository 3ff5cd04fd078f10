#include "worker/leader/rank_status.h"

#include <algorithm>
#include <set>

#include "worker/diagnosis/attempt_snapshot.h"
#include "worker/leader/breakpoints.h"

namespace muster {
namespace {

void show_process(const ProcessReport& process, RankStatus& rank) {
  rank.pid = process.pid;
  rank.phase = !process.ended     ? RankPhase::Running
               : process.stopped  ? RankPhase::Stopped
               : process.failed() ? RankPhase::Failed
                                  : RankPhase::Succeeded;
  if (!process.ended || !process.pid) return;
  if (process.signal != 0) {
    rank.signal = signal_name(process.signal);
  } else {
    rank.exit_code = process.exit_code;
  }
}

void show_version(const std::vector<const NodeReport*>& reports, const char* name,
                  std::string ProcessSnapshot::*version, JobStatus& status) {
  std::set<std::string> seen;
  for (const NodeReport* report : reports) {
    if (report == nullptr) continue;
    for (const ProcessSnapshot& process : report->snapshots) {
      if (!(process.*version).empty()) seen.insert(process.*version);
    }
  }
  if (!seen.empty()) status.versions[name] = shorten(join({seen.begin(), seen.end()}, ", "), 80);
}

}  // namespace

void show_ranks(const JobSpec& spec, const Topology& topology,
                const std::vector<const NodeReport*>& reports, JobStatus& status) {
  std::optional<std::int64_t> lowest_step;
  const Progress* first_metrics = nullptr;
  const std::int64_t resumed =
      status.attempts.empty() ? 0 : status.attempts.back().resumed_step.value_or(0);
  status.ranks.clear();
  for (const NodePlan& node : topology.nodes) {
    const NodeReport* report = reports[node.index];
    for (std::size_t index = 0; index < node.ranks.size(); ++index) {
      RankStatus& rank = status.ranks.emplace_back();
      rank.rank = node.ranks[index].rank;
      rank.node = node.host;
      rank.gpus = node.ranks[index].gpus;
      if (report == nullptr) continue;
      const std::size_t process = spec.launch == LaunchMode::Node ? 0 : index;
      if (process < report->processes.size()) show_process(report->processes[process], rank);
      for (const ProcessSnapshot& seen : report->snapshots) {
        if (seen.steps > 0 && rank_of(spec, node, seen) == rank.rank)
          rank.step = resumed + seen.steps;
      }
      for (const PausedRank& paused : report->paused) {
        if (paused.rank == rank.rank) rank.breakpoint = breakpoint_of(spec, status.id, paused);
      }
      for (const auto& progress : report->progress) {
        if (progress.rank != rank.rank) continue;
        if (progress.step) rank.step = progress.step;
        if (first_metrics == nullptr && progress.has_values()) first_metrics = &progress;
      }
      if (rank.step) lowest_step = std::min(*rank.step, lowest_step.value_or(*rank.step));
    }
  }
  show_version(reports, "python", &ProcessSnapshot::python, status);
  show_version(reports, "torch", &ProcessSnapshot::torch, status);
  if (lowest_step) status.step = lowest_step;
  Progress shown;
  std::for_each(reports.rbegin(), reports.rend(), [&](const NodeReport* report) {
    if (report != nullptr && report->logged) shown.update(*report->logged);
  });
  if (first_metrics != nullptr) shown.update(*first_metrics);
  if (!shown.has_values()) return;
  status.metrics = std::move(shown.metrics);
  status.not_finite = std::move(shown.not_finite);
  status.unreadable = std::move(shown.unreadable);
}

}  // namespace muster
