#include "cli/output/line_filter.h"

#include <utility>

#include "common/text/text.h"

namespace muster {
namespace {

// Ranks start some seconds apart. The same words much later are news.
constexpr Duration kRememberLinesFor = 30s;
constexpr std::size_t kMostCountedLines = 100'000;
constexpr std::size_t kLargestHiddenBlock = 64 << 10;

// Takes "[rank N] " off the line.
std::optional<int> take_rank(std::string_view& line) {
  constexpr std::string_view kStart = "[rank ";
  const auto end = line.starts_with(kStart) ? line.find("] ") : std::string_view::npos;
  if (end == std::string_view::npos) return std::nullopt;
  const auto rank = parse_integer(line.substr(kStart.size(), end - kStart.size()));
  line.remove_prefix(end + 2);
  return rank ? std::optional(static_cast<int>(*rank)) : std::nullopt;
}

}  // namespace

bool LineFilter::is_of_a_hidden_rank(std::string_view line) const {
  const auto rank = take_rank(line);
  return rank && choice_.hidden_local_ranks.contains(*rank % choice_.ranks_per_node);
}

std::string LineFilter::shown_of(std::string_view lines, Instant time) {
  if (choice_.hidden_local_ranks.empty() && !choice_.hides_repeats) return std::string(lines);
  forget_old_lines(time);
  std::string shown;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, std::min(lines.find('\n'), lines.size() - 1) + 1);
    lines.remove_prefix(line.size());
    if (is_of_a_hidden_rank(line)) continue;
    std::string_view text = line;
    const auto rank = take_rank(text);
    if (rank && choice_.hides_repeats) {
      add(*rank, line, text, shown);
    } else {
      shown += line;
    }
  }
  return shown;
}

void LineFilter::add(int rank, std::string_view line, std::string_view text, std::string& shown) {
  Block& block = blocks_[rank];
  const bool is_indented = text.starts_with(' ') || text.starts_with('\t');
  if (!is_indented) {
    // A traceback's last line is the exception.
    if (!block.is_traceback) block = {};
    block.is_traceback = text.starts_with("Traceback (");
  }
  block.hash = block.hash * 1'000'003 + std::hash<std::string_view>()(text);
  if (is_repeat(rank, block.hash)) {
    has_hidden_repeats_ = true;
    if (block.hidden.size() < kLargestHiddenBlock) block.hidden += line;
  } else {
    shown.append(std::exchange(block.hidden, {})).append(line);
  }
}

// A line is shown as often as the rank that has printed it most has.
bool LineFilter::is_repeat(int rank, std::size_t hash) {
  if (auto older = older_counts_.extract(hash)) counts_.insert(std::move(older));
  Count& count = counts_[hash];
  ++counted_;
  if (++count.by_rank[rank] <= count.shown) return true;
  ++count.shown;
  return false;
}

void LineFilter::forget_old_lines(Instant time) {
  if (time < forget_at_ && counted_ < kMostCountedLines) return;
  older_counts_ = std::exchange(counts_, {});
  if (time >= forget_at_ + kRememberLinesFor) older_counts_.clear();
  counted_ = 0;
  forget_at_ = time + kRememberLinesFor;
}

}  // namespace muster
