#include "worker/leader/warnings.h"

#include <algorithm>

namespace muster {
namespace {

constexpr std::size_t kMostWarnings = 50;

bool is_same(const Verdict& a, const Verdict& b) {
  if (a.reason != b.reason || a.location != b.location) return false;
  // A stall's hint follows what the rank happens to be doing.
  return a.reason == Reason::RankStalled ? !a.location.empty() || a.culprits == b.culprits
                                         : a.hint == b.hint;
}

}  // namespace

bool add_warning(std::vector<Verdict>& warnings, Verdict warning) {
  for (Verdict& known : warnings) {
    if (!is_same(known, warning)) continue;
    if (known.over.has_value() || known.reason == Reason::Leftovers) known = std::move(warning);
    return false;
  }
  if (warnings.size() >= kMostWarnings) {
    const auto oldest = std::find_if(warnings.begin(), warnings.end(),
                                     [](const Verdict& it) { return it.over == true; });
    warnings.erase(oldest != warnings.end() ? oldest : warnings.begin());
  }
  warnings.push_back(std::move(warning));
  return true;
}

std::vector<Verdict> metric_warnings(const JobSpec& spec, const NodeReport& report) {
  std::vector<Verdict> warnings;
  if (!spec.metrics) return warnings;
  if (report.score && !report.score->unreadable.empty() && spec.metrics->objective)
    warnings.push_back(
        unreadable_metric(spec.metrics->objective->metric, report.score->unreadable));
  for (const Progress& progress : report.progress) {
    for (const auto& [name, text] : progress.unreadable) {
      if (spec.metrics->patterns.contains(name)) warnings.push_back(unreadable_metric(name, text));
    }
  }
  return warnings;
}

void mark_over(std::vector<Verdict>& warnings, const std::vector<Verdict>& holding) {
  for (Verdict& known : warnings) {
    const auto is_it = [&](const Verdict& it) { return is_same(it, known); };
    if (known.over == false && std::none_of(holding.begin(), holding.end(), is_it))
      known.over = true;
  }
}

}  // namespace muster
