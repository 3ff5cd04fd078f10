#include "jobspec/plan/metric_text.h"

#include "common/text/pattern.h"

namespace muster {
namespace {

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_in_metric_name(char c) {
  return is_letter(c) || (c >= '0' && c <= '9') || c == '.' || c == '/' || c == '-' || c == '@';
}

// By where each opens. One that is never closed holds no arguments.
std::map<std::size_t, std::size_t> ends_of_parentheses(std::string_view line) {
  std::map<std::size_t, std::size_t> ends;
  std::vector<std::size_t> open;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '(') open.push_back(at);
    if (line[at] != ')' || open.empty()) continue;
    ends[open.back()] = at + 1;
    open.pop_back();
  }
  return ends;
}

// As in `loss=0.5 (best loss=0.3)`, by what comes before the second.
bool sets_apart(std::string_view before) {
  static const RE2 aside(R"((?i)(?:[([][^])]*|\b(?:best|min|max|prev\w*|avg|mean)\W*)$)", kOnBytes);
  return RE2::PartialMatch(before, aside);
}

// What PyTorch's C++ and NCCL log, as in `[W101 22:00:00.1 socket.cpp:200] ... err=-3`, may follow
// the script's own print on its line.
std::string_view before_native_log(std::string_view line) {
  static const RE2 log(
      R"((\[[IWEF][\d :.]* [\w./-]+\.(?:cpp|cc|cu|hp?p?):\d+\]| NCCL (?:INFO|WARN) ))", kOnBytes);
  re2::StringPiece start;
  if (!RE2::PartialMatch(line, log, &start)) return line;
  return line.substr(0, start.data() - line.data());
}

std::optional<double> number_after(const RE2& label, std::string_view line) {
  std::string digits;
  if (!RE2::PartialMatch(line, label, &digits)) return std::nullopt;
  std::erase(digits, ',');
  return parse_number(digits);
}

}  // namespace

std::string without_progress_bar(std::string_view line) {
  // tqdm's ends in `count [elapsed<left, rate, name=value]`, and print() may go on right behind it.
  static const RE2 bar(
      R"((?:^|[:|%] ) *[\d.]+[A-Za-z]*(?:/[\d.?]+[A-Za-z]*)? \[\d[\d:]+(?:<[\d:?]+)?, )"
      R"(*[\d.?]+[^],]*(?:/s|s/)(?:[^][]|\[[^]]*\])*\])",
      kOnBytes);
  const std::string shown = printable(last_redraw(line));
  re2::StringPiece rest = shown;
  if (contains(shown, "[")) RE2::FindAndConsume(&rest, bar);
  return std::string(rest);
}

std::map<std::string, Reading> assignments_in(std::string_view line) {
  // No value is longer, and a long line must not be searched to its end for each name.
  constexpr std::size_t kLongestValue = 512;
  line = before_native_log(line);
  const auto calls = ends_of_parentheses(line);
  std::map<std::string, Reading> found;
  for (std::size_t start = 0; start < line.size();) {
    std::size_t end = start;
    while (end < line.size() && is_in_metric_name(line[end])) ++end;
    if (end == line.size()) break;
    const std::string_view name = line.substr(start, end - start);
    start = end + 1;
    if (name.empty() || !is_letter(name[0]) || name.size() > kLongestMetricName) continue;
    if (const auto call = calls.find(end); call != calls.end()) start = call->second;
    if (line[end] != '=') continue;
    const std::size_t name_at = end - name.size(), back = std::min<std::size_t>(name_at, 20);
    if (found.contains(std::string(name)) && sets_apart(line.substr(name_at - back, back)))
      continue;
    if (auto reading = read_value(line.substr(start, kLongestValue)))
      found[std::string(name)] = std::move(*reading);
  }
  return found;
}

TrainingPoint point_in(std::string_view line) {
  static const RE2 epoch(R"((?i)(?:^|[^\w/-])(?:epoch|ep)[ =:#[('"]*(\d+(?:\.\d+)?))", kOnBytes);
  static const RE2 step(
      R"((?i)(?:^|[^\w/-])(?:(?:global_)?step|iter(?:ation)?)[ =:#[('"]*(\d+(?:,\d{3})*))",
      kOnBytes);
  return {number_after(epoch, line), number_after(step, line)};
}

std::optional<int> rank_in(std::string_view line) {
  static const RE2 label(R"((?i)(?:\[default|\b(?:local_|global_)?rank[ =:]*)(\d{1,5})\b)",
                         kOnBytes);
  int rank = 0;
  return RE2::PartialMatch(line, label, &rank) ? std::optional(rank) : std::nullopt;
}

}  // namespace muster
