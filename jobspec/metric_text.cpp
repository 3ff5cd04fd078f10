#include "jobspec/metric_text.h"

#include <regex.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "common/error.h"

namespace muster {
namespace {

constexpr std::size_t kLongestPattern = 200;
constexpr int kMostGroups = 6;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_in_a_name(char c) {
  return is_letter(c) || is_digit(c) || c == '.' || c == '/' || c == '-' || c == '@';
}

// The number that `text` starts with, unless it is the start of something else: 3rd, 1.2.3, 4/10.
std::optional<double> number_starting(std::string_view text) {
  for (const std::string_view wrapper : {"tensor(", "np.float32(", "np.float64(", "+"}) {
    if (text.starts_with(wrapper)) text.remove_prefix(wrapper.size());
  }
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  if (text.empty()) return number;
  const bool runs_on = text.size() > 1 && contains(".:/-", text.substr(0, 1)) && is_digit(text[1]);
  return is_letter(text[0]) || runs_on ? std::nullopt : std::optional(number);
}

std::size_t after_parentheses(std::string_view line, std::size_t at) {
  for (int depth = 0; at < line.size(); ++at) {
    depth += line[at] == '(' ? 1 : line[at] == ')' ? -1 : 0;
    if (depth == 0) break;
  }
  return at + 1;
}

[[noreturn]] void refuse_pattern(const std::string& what) {
  throw Error(Fault::Usage, what,
              R"(write a POSIX extended expression with the number in its first group, as in )"
              R"('loss: (\S+)')");
}

// What is refused here could take the C library exponential time or memory to compile.
std::string in_posix_form(const std::string& expression) {
  if (expression.size() > kLongestPattern)
    refuse_pattern(formatted("the pattern is over {} characters", kLongestPattern));
  std::string posix;
  bool in_brackets = false, after_repeat = false;
  for (std::size_t at = 0; at < expression.size(); ++at) {
    const char c = expression[at];
    const bool repeats = !in_brackets && (c == '*' || c == '+' || c == '?');
    if (repeats && (after_repeat || (posix.ends_with('(') && !posix.ends_with("\\("))))
      refuse_pattern(formatted("`{}` is not supported", expression.substr(at - 1, 2)));
    after_repeat = repeats;
    if (c == '\\' && at + 1 < expression.size()) {
      const char escaped = expression[++at];
      if (is_digit(escaped)) refuse_pattern("back-references are not supported");
      if (escaped == 'd') {
        posix += in_brackets ? "0-9" : "[0-9]";
      } else if (in_brackets && escaped == '-') {
        posix += "[.-.]";
      } else if (in_brackets && escaped == 's') {
        posix += "[:space:]";
      } else {
        posix.append(in_brackets ? "" : "\\").push_back(escaped);
      }
      continue;
    }
    if (c == '{' && !in_brackets) refuse_pattern("counts such as `{3}` are not supported");
    in_brackets = c == '[' || (in_brackets && c != ']');
    posix += c;
  }
  if (std::count(posix.begin(), posix.end(), '(') > kMostGroups)
    refuse_pattern(formatted("the pattern has over {} parentheses", kMostGroups));
  return posix;
}

}  // namespace

struct MetricPattern::Compiled {
  explicit Compiled(const std::string& posix) {
    const int failure = regcomp(&expression, posix.c_str(), REG_EXTENDED);
    if (failure == 0) return;
    std::array<char, 100> message{};
    regerror(failure, &expression, message.data(), message.size());
    refuse_pattern("not a regular expression: " + lowercase(message.data()));
  }
  Compiled(const Compiled&) = delete;
  ~Compiled() { regfree(&expression); }

  regex_t expression{};
};

MetricPattern::MetricPattern(const std::string& expression)
    : compiled_(std::make_shared<Compiled>(in_posix_form(expression))) {
  if (compiled_->expression.re_nsub == 0) refuse_pattern("the pattern has no group");
}

std::optional<double> MetricPattern::find_in(const std::string& line) const {
  std::array<regmatch_t, 2> found{};
  if (regexec(&compiled_->expression, line.c_str(), found.size(), found.data(), 0) != 0 ||
      found[1].rm_so < 0)
    return std::nullopt;
  return number_starting(
      trim(std::string_view(line).substr(found[1].rm_so, found[1].rm_eo - found[1].rm_so)));
}

std::string without_progress_bar(std::string_view line) {
  std::string shown = printable(last_redraw(line));
  // tqdm's ends in [elapsed<left, rate, name=value], and print() may go on right behind it.
  for (auto at = shown.find('['); at != std::string::npos; at = shown.find('[', at + 1)) {
    const auto end = shown.find(']', at);
    if (end == std::string::npos) break;
    const std::string_view inside = std::string_view(shown).substr(at + 1, end - at - 1);
    const bool has_rate = contains(inside, "/s") || contains(inside, "s/");
    if (has_rate && is_digit(inside[0]) && contains(inside.substr(0, 4), ":"))
      return shown.substr(end + 1);
  }
  return shown;
}

Metrics assignments_in(std::string_view line) {
  Metrics found;
  for (std::size_t start = 0; start < line.size() && found.size() < kMostMetrics;) {
    std::size_t end = start;
    while (end < line.size() && is_in_a_name(line[end])) ++end;
    if (end == line.size()) break;
    const std::string_view name = line.substr(start, end - start);
    start = end + 1;
    if (name.empty() || !is_letter(name[0]) || name.size() > kLongestMetricName) continue;
    if (line[end] == '(') start = after_parentheses(line, end);
    if (line[end] != '=') continue;
    if (const auto number = number_starting(line.substr(start))) found[std::string(name)] = *number;
  }
  return found;
}

}  // namespace muster
