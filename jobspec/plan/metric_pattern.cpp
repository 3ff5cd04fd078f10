#include "common/error.h"
#include "common/text/pattern.h"
#include "jobspec/plan/metric_text.h"

namespace muster {
namespace {

[[noreturn]] void refuse_pattern(const std::string& what) {
  throw Error(ErrorKind::Usage, what,
              R"(write a regular expression with the number in its first group, as in )"
              R"('loss: (\S+)')");
}

// The longest match, as in POSIX, unless the pattern asks for the shortest.
RE2::Options options_for(const std::string& expression) {
  RE2::Options options = kOnBytes;
  options.set_longest_match(!contains(expression, "*?") && !contains(expression, "+?"));
  return options;
}

// The same pattern, with its first group open to padding, a sign, grouping, an exponent and NaN.
std::string for_any_number(const std::string& expression) {
  static const RE2 token(R"((\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^]])*\]|\(\?P<|\(\?|.))", kOnBytes);
  re2::StringPiece rest = expression, next;
  std::string before, group;
  for (int depth = 0; RE2::Consume(&rest, token, &next);) {
    if (depth > 0 || next == "(" || next == "(?P<") {
      group += view_of(next);
      depth += next.starts_with("(") ? 1 : next == ")" ? -1 : 0;
      if (depth == 0) break;
    } else {
      before += view_of(next);
    }
  }
  const bool takes_whole_numbers = RE2::FullMatch("1", RE2(group, kOnBytes));
  return formatted(R"({} *((?:[-+] *)?(?:(?i:nan|inf)\b|\d[\d,_]*{}(?:[eE][-+]?\d+)?)) *{})",
                   before, takes_whole_numbers ? R"((?:\.\d*)?)" : R"(\.\d+)", view_of(rest));
}

}  // namespace

struct MetricPattern::Compiled {
  explicit Compiled(const std::string& expression)
      : exact(expression, options_for(expression)),
        lenient(for_any_number(expression), options_for(expression)) {}

  RE2 exact, lenient;
};

MetricPattern::MetricPattern(const std::string& expression)
    : compiled_(std::make_shared<Compiled>(expression)) {
  const RE2& exact = compiled_->exact;
  if (!exact.ok()) refuse_pattern("not a regular expression: " + exact.error());
  if (exact.NumberOfCapturingGroups() == 0) refuse_pattern("the pattern has no group");
}

std::optional<Reading> MetricPattern::find_in(std::string_view line) const {
  for (const RE2* pattern : {&compiled_->exact, &compiled_->lenient}) {
    re2::StringPiece group;
    if (!RE2::PartialMatch(line, *pattern, &group) || group.data() == nullptr) continue;
    const std::size_t start = group.data() - line.data();
    const std::size_t end = start + group.size();
    // Between commas it is a column, and no group of thousands.
    const bool is_column =
        line.substr(0, start).ends_with(',') && line.substr(end).starts_with(',');
    if (auto reading = read_value_around(is_column ? line.substr(0, end) : line, start, end))
      return reading;
  }
  return std::nullopt;
}

}  // namespace muster
