#include "common/text/line_joiner.h"

#include <algorithm>
#include <utility>

#include "common/text/text.h"

namespace muster {
namespace {

constexpr Duration kBarEvery = 5s;

// Colours stay. Moving the cursor would write over other processes' lines.
std::string without_cursor_moves(std::string_view line) {
  std::string kept;
  for (auto at = line.find("\x1b["); at != std::string_view::npos; at = line.find("\x1b[")) {
    const auto end = std::min(line.find_first_not_of("0123456789;?", at + 2), line.size() - 1);
    kept += line.substr(0, line[end] == 'm' ? end + 1 : at);
    line.remove_prefix(end + 1);
  }
  return kept.append(line);
}

}  // namespace

void LineJoiner::add(std::string_view piece, std::size_t longest, bool copy_bars,
                     std::string& lines) {
  std::string_view rest = unfinished_ += piece;
  for (auto end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
    give(rest.substr(0, end), lines);
    rest.remove_prefix(end + 1);
  }
  const bool is_bar = contains(rest, "\r");
  rest.remove_prefix(last_redraw(rest).data() - rest.data());
  if (rest.size() >= longest) {
    give(std::exchange(rest, {}), lines);
  } else if (is_bar && copy_bars && now() >= given_at_ + kBarEvery) {
    give(rest, lines);
  }
  unfinished_ = std::string(rest);
}

void LineJoiner::finish(std::string& lines) {
  if (!unfinished_.empty()) give(std::exchange(unfinished_, {}), lines);
}

std::string LineJoiner::unfinished_line() const {
  const std::string shown = printable(last_redraw(unfinished_));
  return trim(shown).empty() ? "" : prefix_ + shown;
}

void LineJoiner::give(std::string_view raw, std::string& lines) {
  const std::string shown = without_cursor_moves(last_redraw(raw));
  const bool only_redrawing = raw.size() > shown.size() + 1 && trim(shown).empty();
  if (!only_redrawing) lines.append(prefix_).append(shown).push_back('\n');
  given_at_ = now();
}

}  // namespace muster
