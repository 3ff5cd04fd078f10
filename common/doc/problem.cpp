#include "common/doc/problem.h"

#include <algorithm>
#include <tuple>

#include "common/text/text.h"

namespace muster {
namespace {

constexpr std::size_t kMostShown = 100;

Problems in_line_order(Problems problems) {
  std::stable_sort(problems.begin(), problems.end(), [](const Problem& a, const Problem& b) {
    return std::tie(a.at.line, a.at.column) < std::tie(b.at.line, b.at.column);
  });
  return problems;
}

std::string describe(const Problem& problem) {
  std::string text = problem.at.source ? *problem.at.source + ":" : "";
  if (problem.at.line > 0) text += formatted("{}:{}:", problem.at.line, problem.at.column);
  if (!text.empty()) text += ' ';
  if (!problem.field.empty()) text += shorten(printable(problem.field), 200) + ": ";
  return text + problem.what + (problem.fix.empty() ? "" : "\n  fix: " + problem.fix);
}

std::string describe(const Problems& problems) {
  Strings lines;
  for (std::size_t i = 0; i < std::min(problems.size(), kMostShown); ++i) {
    lines.push_back(describe(problems[i]));
  }
  if (problems.size() > kMostShown) {
    lines.push_back(formatted("and {} more", problems.size() - kMostShown));
  }
  return join(lines, "\n");
}

// Keys may hold dots, so the path is matched against the keys that are there.
const Member* member_starting(const Value& map, std::string_view path) {
  const Member* longest = nullptr;
  for (const auto& member : map.members) {
    if (!path.starts_with(member.key)) continue;
    const std::string_view rest = path.substr(member.key.size());
    const bool whole = rest.empty() || rest[0] == '.' || rest[0] == '[';
    if (whole && (longest == nullptr || member.key.size() > longest->key.size())) longest = &member;
  }
  return longest;
}

}  // namespace

InvalidDocument::InvalidDocument(Problems problems)
    : InvalidDocument(Sorted{}, in_line_order(std::move(problems))) {}

InvalidDocument::InvalidDocument(Sorted /*unused*/, Problems problems)
    : Error(ErrorKind::Usage, describe(problems)), problems_(std::move(problems)) {}

SourcePosition position_of(const Value& document, std::string_view field) {
  const Value* value = &document;
  SourcePosition at = document.at;
  while (!field.empty()) {
    if (field[0] == '[') {
      const auto end = field.find(']');
      const auto index =
          static_cast<std::size_t>(parse_integer(field.substr(1, end - 1)).value_or(-1));
      if (end == std::string_view::npos || index >= value->items.size()) break;
      value = &value->items[index];
      field.remove_prefix(end + 1);
    } else if (const Member* member = member_starting(*value, field)) {
      value = &member->value;
      field.remove_prefix(member->key.size());
      if (member->at.source) at = member->at;
    } else {
      break;
    }
    if (value->is_scalar() && value->at.source) at = value->at;
    if (field.starts_with('.')) field.remove_prefix(1);
  }
  return at;
}

void refuse_if(Problems problems, const Value& document) {
  if (problems.empty()) return;
  for (auto& problem : problems) {
    if (!problem.at.source) problem.at = position_of(document, problem.field);
  }
  throw InvalidDocument(std::move(problems));
}

}  // namespace muster
