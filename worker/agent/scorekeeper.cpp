#include "worker/agent/scorekeeper.h"

#include <algorithm>

#include <cmath>

#include "common/whole_lines.h"
#include "jobspec/log_parts.h"

namespace muster {
namespace {

// Of a longer line, only the end is searched.
constexpr std::size_t kLongestLine = 4096;
// The history that goes into a resource's status.
constexpr std::size_t kMostReportsInMemory = 64;
constexpr std::size_t kMostValuesInMemory = 256;

std::size_t values_in(const MetricReport& report) {
  return report.metrics.size() + report.not_finite.size();
}

}  // namespace

Scorekeeper::Scorekeeper(const JobSpec& spec, int attempt, fs::path log,
                         const std::optional<Score>& earlier)
    : spec_(spec.metrics.value_or(MetricsSpec{})),
      variables_(spec.pass_env),
      attempt_(attempt),
      log_path_(std::move(log)),
      log_limit_(spec.log_limit.value_or(Bytes{kDefaultLogLimit}).count) {
  if (spec.runtime) spec_.from_output = false;  // It reports all that it measures.
  if (earlier) spec_.score_so_far = earlier;
  if (spec_.score_so_far) spec_.score_so_far->diverged = false;
  score_ = spec_.score_so_far;
  for (const auto& [name, value] : spec.env) variables_.push_back(name);
  if (spec_.objective && !spec_.objective->pattern.empty())
    spec_.patterns[spec_.objective->metric] = spec_.objective->pattern;
  for (const auto& [name, pattern] : spec_.patterns) patterns_.emplace(name, pattern);
}

Progress Scorekeeper::metrics_in(std::string_view line) const {
  Progress found{.source = MetricSource::Output};
  const bool may_assign = spec_.from_output && contains(line, "=");
  if (!may_assign && patterns_.empty()) return found;
  const std::string shown =
      without_progress_bar(line.substr(line.size() - std::min(line.size(), kLongestLine)));
  if (may_assign) found.metrics = assignments_in(shown);
  for (const auto& name : variables_) found.metrics.erase(name);
  for (const auto& [name, pattern] : patterns_) {
    found.metrics.erase(name);
    if (const auto number = pattern.find_in(shown)) found.metrics[name] = *number;
  }
  std::erase_if(found.metrics, [&](const auto& metric) {
    // Infinity is how a best-so-far begins.
    const bool is_placeholder = std::isinf(metric.second) && !sources_.contains(metric.first);
    if (!std::isfinite(metric.second) && !is_placeholder) found.not_finite.push_back(metric.first);
    return !std::isfinite(metric.second);
  });
  return found;
}

std::vector<Progress> Scorekeeper::read_output(std::string_view piece) {
  std::vector<Progress> reports;
  take_whole_lines(unfinished_ += piece, [&](std::string_view line) {
    Progress report = take(metrics_in(line));
    if (!report.metrics.empty()) reports.push_back(std::move(report));
  });
  if (unfinished_.size() > kLongestLine) unfinished_.erase(0, unfinished_.size() - kLongestLine);
  return reports;
}

bool Scorekeeper::admits(const std::string& name, MetricSource source) {
  const bool is_objective = spec_.objective && name == spec_.objective->metric;
  const auto known = sources_.find(name);
  if (known == sources_.end()) {
    // What is only printed leaves room for what is reported.
    const std::size_t most = source == MetricSource::Output ? kMostMetrics / 2 : kMostMetrics;
    const auto is_alike = [&](const auto& it) {
      return source != MetricSource::Output || it.second == source;
    };
    const bool has_room =
        static_cast<std::size_t>(std::ranges::count_if(sources_, is_alike)) < most;
    if (name.size() > kLongestMetricName || (!has_room && !is_objective)) return false;
    sources_[name] = source;
    return true;
  }
  if (source > known->second) {
    known->second = source;
    if (is_objective) score_ = spec_.score_so_far;
  }
  return source == known->second;
}

Progress Scorekeeper::take(Progress progress) {
  const MetricSource source = progress.source.value_or(MetricSource::Call);
  std::erase_if(progress.metrics, [&](const auto& it) { return !admits(it.first, source); });
  std::erase_if(progress.not_finite, [&](const auto& name) { return !admits(name, source); });
  if (progress.metrics.empty() && progress.not_finite.empty()) return progress;
  keep_score(progress);
  keep({.time = wall_clock(),
        .attempt = attempt_,
        .step = progress.step,
        .metrics = progress.metrics,
        .not_finite = progress.not_finite});
  return progress;
}

void Scorekeeper::keep_score(const Progress& progress) {
  if (!spec_.objective) return;
  const auto found = progress.metrics.find(spec_.objective->metric);
  const bool is_finite = found != progress.metrics.end();
  if (!is_finite && !contains(progress.not_finite, spec_.objective->metric)) return;
  if (!score_) score_.emplace();
  const std::pair before(score_->at_milestones, score_->diverged);
  score_->add(is_finite ? std::optional(found->second) : std::nullopt, spec_);
  has_news_ |= before != std::pair(score_->at_milestones, score_->diverged);
}

void Scorekeeper::keep(MetricReport report) {
  if (!log_path_.empty()) {
    if (!log_) log_.emplace(log_path_, log_limit_);
    return log_->append(to_json(report) + "\n");
  }
  if (reports_++ % stride_ != 0) {
    newest_ = std::move(report);
    return;
  }
  newest_.reset();
  values_kept_ += values_in(report);
  some_.push_back(std::move(report));
  if (some_.size() < kMostReportsInMemory && values_kept_ < kMostValuesInMemory) return;
  if (some_.size() % 2 == 0) newest_ = some_.back();
  std::vector<MetricReport> every_other;
  values_kept_ = 0;
  for (std::size_t i = 0; i < some_.size(); i += 2)
    values_kept_ += values_in(every_other.emplace_back(std::move(some_[i])));
  some_ = std::move(every_other);
  stride_ *= 2;
}

std::vector<MetricReport> Scorekeeper::history() const {
  std::vector<MetricReport> reports = some_;
  if (newest_) reports.push_back(*newest_);
  return reports;
}

}  // namespace muster
