#include "jobspec/api/summary.h"

#include <algorithm>
#include <functional>

#include "common/sequences.h"

namespace muster {
namespace {

constexpr std::size_t kMostRanks = 32;
constexpr std::size_t kMostCulprits = 256;
constexpr std::size_t kMostAttempts = 12;
constexpr std::size_t kMostWarnings = 20;
constexpr std::size_t kTerminationBytes = 4096;

void drop_detail(Verdict& verdict) {
  verdict.evidence.clear();
  keep_first(verdict.culprits, kMostRanks);
}

void keep_last_lines(JobStatus& status, std::size_t count) {
  if (!status.verdict) return;
  for (auto& evidence : status.verdict->evidence) {
    keep_last(evidence.lines, count);
    keep_first(evidence.ranks, kMostRanks);
    for (auto& line : evidence.lines) line = shorten(line, 160);
  }
}

void keep_few_ranks(std::vector<Evidence>& all) {
  for (auto& evidence : all) keep_first(evidence.ranks, kMostCulprits);
}

void keep_only_the_verdict(JobStatus& status) {
  status.attempts.clear();
  status.warnings.clear();
  status.metrics.clear();
  status.not_finite.clear();
  status.unreadable.clear();
  status.time_spent.reset();
  keep_last(status.excluded_nodes, 1);
  for (ExcludedNode& it : status.excluded_nodes) it.message = shorten(it.message, 80);
  if (status.verdict) drop_detail(*status.verdict);
}

void cut_texts(std::string& message, std::optional<Verdict>& verdict, std::size_t bytes) {
  message = shorten(message, bytes);
  if (!verdict) return;
  for (auto* text : {&verdict->message, &verdict->location, &verdict->source, &verdict->hint}) {
    *text = shorten(*text, bytes);
  }
}

}  // namespace

void summarise(JobStatus& status) {
  if (status.ranks.size() > kMostRanks) {
    std::stable_partition(status.ranks.begin(), status.ranks.end(), [&](const RankStatus& rank) {
      return status.verdict && std::binary_search(status.verdict->culprits.begin(),
                                                  status.verdict->culprits.end(), rank.rank);
    });
    keep_first(status.ranks, kMostRanks);
    std::sort(status.ranks.begin(), status.ranks.end(),
              [](const RankStatus& a, const RankStatus& b) { return a.rank < b.rank; });
  }
  if (status.verdict) keep_first(status.verdict->culprits, kMostCulprits);
  keep_last(status.attempts, kMostAttempts);
  for (auto& attempt : status.attempts) {
    if (attempt.verdict) drop_detail(*attempt.verdict);
  }
  keep_first(status.warnings, kMostWarnings);
  for (auto& warning : status.warnings) drop_detail(warning);
  if (status.verdict) keep_few_ranks(status.verdict->evidence);
  keep_few_ranks(status.places);
  if (!status.profile) return;
  status.profile->keep_ranks(kMostRanks);
  if (auto& it = status.profile->bottleneck) keep_first(it->culprits, kMostCulprits);
  if (auto& it = status.profile->slowdown) keep_first(it->culprits, kMostCulprits);
}

JobStatus handover(JobStatus status) {
  summarise(status);
  status.ranks.clear();
  status.conditions.clear();
  status.message.clear();
  status.history.clear();
  status.places.clear();
  status.profile.reset();
  return status;
}

std::string termination_message(LaunchReport report) {
  summarise(report.status);
  report.status.conditions.clear();
  if (report.outlook && report.outlook->verdict) drop_detail(*report.outlook->verdict);
  const std::vector<std::function<void(JobStatus&)>> cuts{
      [](JobStatus& status) { status.profile.reset(); },
      [](JobStatus& status) { status.history.clear(); },
      [](JobStatus& status) { keep_last_lines(status, 10); },
      [](JobStatus& status) { status.ranks.clear(); },
      [](JobStatus& status) { status.places.clear(); },
      [](JobStatus& status) { keep_last(status.attempts, 1); },
      [](JobStatus& status) { keep_last_lines(status, 3); },
      keep_only_the_verdict};
  for (const auto& cut : cuts) {
    if (to_json(report).size() > kTerminationBytes) cut(report.status);
  }
  // In JSON a byte can take six, so the last limit fits whatever the texts hold.
  for (const std::size_t bytes : {600, 150, 40}) {
    if (to_json(report).size() <= kTerminationBytes) break;
    cut_texts(report.status.message, report.status.verdict, bytes);
    report.status.not_restarted = shorten(report.status.not_restarted, bytes);
    if (report.outlook) cut_texts(report.outlook->message, report.outlook->verdict, bytes);
  }
  return to_json(report);
}

}  // namespace muster
