#include "worker/agent/metrics_collector.h"

#include <algorithm>
#include <cmath>

#include "common/sequences.h"
#include "jobspec/api/log_parts.h"
#include "jobspec/plan/metric_phrases.h"

namespace muster {
namespace {

// For rank 0 to print what another rank has.
constexpr Duration kTimeToSpeak = 2s;
constexpr std::size_t kMostDeferred = 10'000;
// The history that goes into a resource's status.
constexpr std::size_t kMostReportsInMemory = 64;
constexpr std::size_t kMostValuesInMemory = 256;

std::size_t values_in(const MetricReport& report) {
  return report.metrics.size() + report.not_finite.size();
}

MetricsSpec going_on_from(const JobSpec& job, const std::optional<Score>& score) {
  MetricsSpec spec = job.metrics.value_or(MetricsSpec{});
  if (score) spec.score_so_far = score;
  return spec;
}

}  // namespace

MetricsCollector::MetricsCollector(const JobSpec& spec, const Redactor& redactor, int attempt,
                                   fs::path log, Earlier earlier)
    : spec_(going_on_from(spec, earlier.score)),
      earlier_values_(std::move(earlier.values)),
      output_(spec, redactor),
      counter_(spec_, earlier_values_),
      attempt_(attempt),
      log_path_(std::move(log)),
      log_limit_(spec.log_limit.value_or(Bytes{kDefaultLogLimit}).count),
      told_(score().value_or(Score{})) {}

bool MetricsCollector::is_objective(const std::string& name) const {
  return spec_.objective && name == spec_.objective->metric;
}

Progress MetricsCollector::progress_in(const PrintedReport& report) const {
  Progress found{.source = report.is_in_words ? MetricSource::Words : MetricSource::Output};
  for (const auto& [name, reading] : report.readings) {
    const bool is_known = sources_.contains(name);
    if (!reading.value) {
      if (is_known || is_objective(name) || output_.has_pattern(name) ||
          looks_like_a_number(reading.text))
        found.unreadable[name] = reading.text;
    } else if (std::isfinite(*reading.value)) {
      found.metrics[name] = *reading.value;
    } else if (std::isnan(*reading.value) || is_known) {  // Infinity is how a best-so-far begins.
      found.not_finite.push_back(name);
    }
  }
  return found;
}

std::vector<Progress> MetricsCollector::take_printed(std::vector<PrintedReport> reports) {
  std::vector<Progress> taken;
  for (PrintedReport& report : reports) {
    if (report.is_copy) {
      if (spec_.objective && report.readings.contains(spec_.objective->metric)) counter_.add_copy();
      continue;
    }
    const Progress printed = progress_in(report);
    Progress progress = take(printed, {*printed.source, -report.rank},
                             {.point = report.point,
                              .has_own_point = report.has_own_point,
                              .wording = std::move(report.wording),
                              .speakers = report.speakers,
                              .time = report.time});
    if (progress.has_values()) taken.push_back(std::move(progress));
  }
  return taken;
}

std::vector<Progress> MetricsCollector::read_output(std::string_view piece, int rank,
                                                    Instant time) {
  std::vector<PrintedReport> reports;
  for (PrintedReport& report : output_.read(rank, piece, time)) {
    (report.rank == 0 ? reports.emplace_back() : deferred_.emplace_back()) = std::move(report);
  }
  std::vector<Progress> taken = take_printed(std::move(reports));
  if (deferred_.size() > kMostDeferred) append(taken, take_deferred(Instant::max()));
  return taken;
}

std::vector<Progress> MetricsCollector::take_deferred(Instant time) {
  std::vector<PrintedReport> due;
  for (; !deferred_.empty() && deferred_.front().time <= time - kTimeToSpeak; deferred_.pop_front())
    due.push_back(std::move(deferred_.front()));
  std::ranges::stable_sort(due, {}, &PrintedReport::rank);
  std::vector<Progress> taken = take_printed(std::move(due));
  std::vector<Logged> logged;
  for (auto& rest = deferred_logged_; !rest.empty() && rest.front().time <= time - kTimeToSpeak;
       rest.pop_front())
    logged.push_back(std::move(rest.front()));
  std::ranges::stable_sort(logged, {}, &Logged::local_rank);
  for (Logged& it : logged) taken.push_back(take_from(std::move(it.progress), it.local_rank));
  return taken;
}

std::vector<Progress> MetricsCollector::take_logged(Progress progress, int local_rank,
                                                    Instant time) {
  if (local_rank == 0) return {take(std::move(progress))};
  deferred_logged_.push_back({std::move(progress), local_rank, time});
  return deferred_logged_.size() > kMostDeferred ? take_deferred(Instant::max())
                                                 : std::vector<Progress>{};
}

std::vector<Progress> MetricsCollector::finish(bool is_last_line_whole) {
  if (is_last_line_whole) {
    for (PrintedReport& report : output_.finish(now())) deferred_.push_back(std::move(report));
  }
  return take_deferred(Instant::max());
}

// What is only printed leaves room for what is reported, and a library's figures for each layer
// leave room for its losses.
bool MetricsCollector::has_room_for(const std::string& name, MetricSource source) const {
  const auto count = [&](MetricSource least, MetricSource most) {
    return static_cast<std::size_t>(std::ranges::count_if(sources_, [&](const auto& it) {
      return it.second.first >= least && it.second.first <= most;
    }));
  };
  using enum MetricSource;
  const std::size_t logged = count(Library, Library);
  if (source == Library)
    return logged < (names_a_result(name) ? kMostLoggedMetrics : kMostLoggedMetrics * 3 / 4);
  return source <= Output ? count(Words, Output) < kMostMetrics / 2
                          : sources_.size() - logged < kMostMetrics;
}

bool MetricsCollector::admits(const std::string& name, Source source) {
  // A pattern says where the value is.
  if (source.first == MetricSource::Library && output_.has_pattern(name)) return false;
  const auto known = sources_.find(name);
  if (known == sources_.end()) {
    if (name.size() > kLongestMetricName) return false;
    if (!is_objective(name) && !has_room_for(name, source.first)) return false;
    sources_[name] = source;
    return true;
  }
  if (source > known->second) {
    known->second = source;
    if (is_objective(name)) counter_ = ReportCounter(spec_, earlier_values_);
  }
  return source == known->second;
}

Progress MetricsCollector::take(Progress progress) { return take_from(std::move(progress), 0); }

Progress MetricsCollector::take_from(Progress progress, int local_rank) {
  TrainingPoint point = progress.point.value_or(TrainingPoint{});
  if (progress.step) point.step = static_cast<double>(*progress.step);
  if (const auto epoch = progress.metrics.find("epoch"); epoch != progress.metrics.end())
    point.epoch = epoch->second;
  const Source source{progress.source.value_or(MetricSource::Call), -local_rank};
  return take(std::move(progress), source, {.point = point, .has_own_point = point.is_known()});
}

Progress MetricsCollector::take(Progress progress, Source source, Mention mention) {
  std::erase_if(progress.metrics, [&](const auto& it) { return !admits(it.first, source); });
  std::erase_if(progress.not_finite, [&](const auto& name) { return !admits(name, source); });
  std::erase_if(progress.unreadable, [&](const auto& it) {
    return (sources_.contains(it.first) || is_objective(it.first)) && !admits(it.first, source);
  });
  if (spec_.objective) {
    const std::string& name = spec_.objective->metric;
    if (contains(progress.not_finite, name)) counter_.add_not_finite();
    if (progress.unreadable.contains(name)) counter_.add_unreadable(progress.unreadable[name]);
    if (progress.metrics.contains(name)) {
      mention.value = progress.metrics[name];
      counter_.add(mention);
    }
  }
  if (progress.metrics.empty() && progress.not_finite.empty()) return progress;
  keep({.time = wall_clock(),
        .attempt = attempt_,
        .step = progress.step ? progress.step : progress.logged_step,
        .metrics = progress.metrics,
        .not_finite = progress.not_finite});
  return progress;
}

bool MetricsCollector::take_news() {
  const auto news_in = [](const Score& it) {
    return std::tie(it.at_milestones, it.diverged, it.unreadable);
  };
  if (!score() || news_in(*score()) == news_in(told_)) return false;
  told_ = *score();
  return true;
}

void MetricsCollector::keep(MetricReport report) {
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

std::vector<MetricReport> MetricsCollector::history() const {
  std::vector<MetricReport> reports = some_;
  if (newest_) reports.push_back(*newest_);
  return reports;
}

}  // namespace muster
