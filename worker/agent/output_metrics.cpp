#include "worker/agent/output_metrics.h"

#include <algorithm>
#include <cctype>

#include "common/text/whole_lines.h"
#include "jobspec/plan/metric_phrases.h"

namespace muster {
namespace {

// A longer line is read in parts.
constexpr std::size_t kLongestMetricLine = 64 << 10;
constexpr std::size_t kLongestWording = 200;
constexpr std::size_t kMostRecent = 256;
constexpr Duration kLongestLag = 10s;

std::string wording_of(std::string_view line) {
  std::string letters;
  for (const char c : line.substr(0, kLongestWording)) {
    if (std::isalpha(static_cast<unsigned char>(c)) != 0) letters += c;
  }
  return letters;
}

}  // namespace

OutputMetrics::OutputMetrics(const JobSpec& spec, const Redactor& redactor)
    : redactor_(redactor),
      // The built-in trainer reports all that it measures.
      reads_any_name_(!spec.runtime && (!spec.metrics || spec.metrics->from_output)),
      objective_(spec.metrics && spec.metrics->objective ? spec.metrics->objective->metric : ""),
      ranks_(spec.launch == LaunchMode::Node ? spec.ranks_per_node : 1),
      variables_(spec.pass_env) {
  for (const auto& [name, value] : spec.env) variables_.push_back(name);
  if (!spec.metrics) return;
  if (const auto& objective = spec.metrics->objective; objective && !objective->pattern.empty())
    patterns_.emplace(objective->metric, objective->pattern);
  for (const auto& [name, pattern] : spec.metrics->patterns) patterns_.emplace(name, pattern);
}

void OutputMetrics::drop_variables(std::string_view line, Readings& readings) const {
  for (const auto& name : variables_) readings.erase(name);
  if (!readings.empty() && !redactor_.find(line).empty()) {
    std::erase_if(readings, [&](const auto& it) {
      // A name may well hold the value of a variable that is passed, as a project's.
      const auto is_it = [size = it.first.size()](Redactor::Span secret) {
        return secret.end > size || secret.end - secret.start == size;
      };
      return std::ranges::any_of(redactor_.find(it.first + "=" + it.second.text), is_it);
    });
  }
}

OutputMetrics::Readings OutputMetrics::readings_in(std::string_view line) const {
  Readings readings = reads_any_name_ ? assignments_in(line) : Readings{};
  if (!readings.empty() && lists_settings(line)) {
    std::erase_if(readings, [&](const auto& it) {
      return it.first != objective_ && !names_a_result(it.first);
    });
  }
  drop_variables(line, readings);
  for (const auto& [name, pattern] : patterns_) {
    readings.erase(name);
    if (auto reading = pattern.find_in(line)) readings[name] = std::move(*reading);
  }
  return readings;
}

bool OutputMetrics::is_copy(const PrintedReport& report) {
  std::string values = report.wording;
  for (const auto& [name, reading] : report.readings) values += " " + reading.text;
  values += formatted(" {} {}", report.has_own_point ? report.point.epoch.value_or(-1) : -1,
                      report.has_own_point ? report.point.step.value_or(-1) : -1);
  while (!recent_.empty() &&
         (recent_.size() >= kMostRecent || recent_.front().time + kLongestLag < report.time))
    recent_.pop_front();
  for (Recent& recent : recent_) {
    if (recent.values != values || recent.copies >= report.speakers) continue;
    ++recent.copies;
    return true;
  }
  recent_.push_back({std::move(values), report.time});
  return false;
}

void OutputMetrics::add(PrintedReport report, std::vector<PrintedReport>& found) {
  if (report.readings.empty()) return;
  report.is_copy = report.speakers > 1 && is_copy(report);
  found.push_back(std::move(report));
}

void OutputMetrics::read_line(int rank, std::string_view line, Instant time,
                              std::vector<PrintedReport>& found) {
  const bool follows_point = !objective_.empty();
  if (!reads_any_name_ && patterns_.empty() && !follows_point) return;
  const std::string shown = without_progress_bar(line);
  const TrainingPoint own = follows_point ? point_in(shown) : TrainingPoint{};
  TrainingPoint& point = streams_[rank].point;
  if (own.epoch) point.epoch = own.epoch;
  if (own.step) point.step = own.step;
  PrintedReport report{.rank = rank, .readings = readings_in(shown), .time = time};
  Readings phrases = reads_any_name_ ? phrases_in(shown) : Readings{};
  std::erase_if(phrases, [&](const auto& it) { return has_pattern(it.first); });
  drop_variables(shown, phrases);
  if (report.readings.empty() && phrases.empty()) return;
  report.has_own_point = own.is_known();
  report.point = own.is_known() ? own : point;
  report.wording = wording_of(shown);
  if (ranks_ > 1) {
    const int named = rank_in(shown).value_or(ranks_);
    report.rank = named < ranks_ ? named : 0;
    report.speakers = named < ranks_ ? 1 : ranks_;
  }
  add(report, found);
  report.readings = std::move(phrases);
  report.is_in_words = true;
  add(std::move(report), found);
}

std::vector<PrintedReport> OutputMetrics::read(int rank, std::string_view piece, Instant time) {
  std::vector<PrintedReport> found;
  std::string& text = streams_[rank].unfinished;
  take_whole_lines(text += piece, [&](auto line) { read_line(rank, line, time, found); });
  if (text.size() <= kLongestMetricLine) return found;
  text.erase(0, last_redraw(text).data() - text.data());
  if (text.size() <= kLongestMetricLine) return found;
  const std::size_t cut = std::min(text.rfind(' ', text.size() - kLongestWording), text.size());
  read_line(rank, std::string_view(text).substr(0, cut), time, found);
  text.erase(0, cut + 1);
  return found;
}

std::vector<PrintedReport> OutputMetrics::finish(Instant time) {
  std::vector<PrintedReport> found;
  for (auto& [rank, stream] : streams_)
    read_line(rank, std::exchange(stream.unfinished, {}), time, found);
  return found;
}

}  // namespace muster
