#include "backends/kubernetes/log_cursor.h"

#include <algorithm>

namespace muster {
namespace {

// By these, a place is found again where lines could not be counted.
constexpr std::size_t kRecentLines = 8;

bool looks_like_a_time(std::string_view word) {
  return word.size() >= 20 && word[4] == '-' && word[10] == 'T';
}

}  // namespace

LogCursor::LogCursor(int launch, int node, const LogQuery& query)
    : heading_(log_heading(launch, node)),
      name_(formatted("launch {}, node {}", launch, node)),
      prefix_(query.rank ? formatted("[rank {}] ", *query.rank) : ""),
      tail_(query.tail) {}

std::map<std::string, std::string> LogCursor::begin() {
  unread_.clear();
  is_joined_ = has_gap_ = false;
  is_catching_up_ = has_read();
  to_skip_ = read_at_last_time_;
  std::map<std::string, std::string> query{{"timestamps", "true"}};
  // The API server rounds it down to a second.
  if (has_read()) {
    query["sinceTime"] = last_time_;
  } else if (tail_) {
    query["tailLines"] = std::to_string(std::max(*tail_, 1));  // One at least, to mark the place.
  }
  return query;
}

bool LogCursor::is_repeated(std::string_view time) {
  if (!is_catching_up_) return false;
  is_joined_ |= time <= last_time_;
  is_catching_up_ = time < last_time_ || (time == last_time_ && to_skip_-- > 0);
  return is_catching_up_;
}

std::string LogCursor::add(std::string_view piece) {
  unread_ += piece;
  std::string lines;
  std::string_view rest = unread_;
  for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;
       rest.remove_prefix(end + 1)) {
    const std::string_view time = rest.substr(0, std::min(rest.find(' '), end));
    if (!looks_like_a_time(time) || is_repeated(time)) continue;
    const std::string_view line = rest.substr(0, end).substr(std::min(time.size() + 1, end));
    is_joined_ |= !has_read() && (tail_ || line == heading_);
    has_gap_ = !is_joined_;
    if (has_gap_) break;
    take(time, line, lines);
  }
  unread_.erase(0, unread_.size() - rest.size());
  return lines;
}

void LogCursor::take(std::string_view time, std::string_view line, std::string& lines) {
  const bool is_first = !has_read();
  read_at_last_time_ = time == last_time_ ? read_at_last_time_ + 1 : 1;
  last_time_ = time;
  if (is_first && line == heading_) {
    count_ = 0;
    return;
  }
  if (count_) ++*count_;
  recent_.emplace_back(line);
  if (recent_.size() > kRecentLines) recent_.pop_front();
  if (!is_first || tail_ != 0) give(line, lines);
}

void LogCursor::give(std::string_view line, std::string& lines) const {
  if (line.starts_with(prefix_)) lines.append(line.substr(prefix_.size())).push_back('\n');
}

std::string LogCursor::pass_gap() {
  is_joined_ = true;
  has_gap_ = false;
  count_.reset();
  const std::string note = formatted(
      "[muster] Lines of {} may be missing here, since its kubelet has rotated the log.\n", name_);
  return note + add("");
}

bool LogCursor::reaches_gap(const KeptLog& log) const {
  const std::string line = unread_.substr(0, unread_.find('\n'));
  return !log.is_cut || contains(log.lines(), line.substr(line.find(' ') + 1));
}

// The index of the first line that has not been read. Nothing if the last that has is not there.
std::optional<std::size_t> LogCursor::place_in(const KeptLog& log, const Strings& lines) const {
  if (recent_.empty()) {
    if (tail_ && !has_read()) return lines.size() - std::min<std::size_t>(*tail_, lines.size());
    return 0;
  }
  if (count_ && (log.lines_before || !log.is_cut)) {
    const std::int64_t place = *count_ - log.lines_before.value_or(0);
    if (place <= 0) return 0;
    if (place <= std::ssize(lines) && lines[place - 1] == recent_.back()) return place;
  }
  for (std::size_t place = lines.size(); place > 0; --place) {
    const auto length = static_cast<std::ptrdiff_t>(std::min(place, recent_.size()));
    if (std::equal(recent_.rbegin(), recent_.rbegin() + length,
                   std::make_reverse_iterator(lines.begin() + static_cast<std::ptrdiff_t>(place))))
      return place;
  }
  return std::nullopt;
}

std::string LogCursor::note_cut(const KeptLog& log, std::size_t place) const {
  std::string what = "Earlier lines";
  if (log.lines_before && (count_ || (!has_read() && !tail_))) {
    const std::int64_t missing =
        *log.lines_before + static_cast<std::int64_t>(place) - count_.value_or(0);
    if (missing <= 0) return {};
    what = counted(missing, "earlier line");
  } else if (!log.is_cut || place > 0) {
    return {};
  }
  return formatted("[muster] {} of {} could not be kept.{}\n", what, name_,
                   log.path_on_claim.empty() ? ""
                                             : formatted(" The job's claim has them, in {}.",
                                                         printable(log.path_on_claim)));
}

std::string LogCursor::rest_of(const KeptLog& log) const {
  const Strings all = log.lines();
  // What a killed pod left on its claim may end before what its kubelet gave.
  const std::size_t place = place_in(log, all).value_or(log.lines_before ? 0 : all.size());
  std::string lines = note_cut(log, place);
  for (std::size_t index = place; index < all.size(); ++index) give(all[index], lines);
  if (!log.lines_before)
    lines +=
        formatted("[muster] The pod of {} was killed, so its last lines may be missing.\n", name_);
  return lines;
}

std::string LogCursor::note_loss(const std::string& cause) const {
  return formatted("[muster] The log of {} {}: {}\n", name_,
                   has_read() ? "may lack its end" : "cannot be shown", cause);
}

}  // namespace muster
