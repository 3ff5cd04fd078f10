#include "worker/agent/output_capture.h"

#include <unistd.h>

#include "common/sequences.h"
#include "jobspec/log_parts.h"

namespace muster {
namespace {

constexpr std::size_t kTailBytes = 16 << 10;
constexpr std::size_t kMostLines = 120;
constexpr std::size_t kLongestLine = 500;
constexpr std::size_t kLongestJoinedLine = 256 << 10;
// Enough to empty a pipe of any usual size.
constexpr int kReadsInTurn = 16;

}  // namespace

OutputCapture::OutputCapture(const OutputPlace& place, Pipe pipe)
    : pipe_(std::move(pipe)), joiner_(place.prefix), also_(place.also) {
  if (!place.log.empty())
    log_.emplace(place.log, place.limit.value_or(Bytes{kDefaultLogLimit}).count);
}

void OutputCapture::finish() {
  drain();
  std::string lines;
  joiner_.finish(lines);
  write_all(STDOUT_FILENO, lines);
}

void OutputCapture::drain() {
  for (int turn = 0; turn < kReadsInTurn && pipe_.read; ++turn) {
    std::string piece;
    const ReadResult result = read_some(fd(), piece);
    if (result == ReadResult::Closed) pipe_.read.close();
    if (result != ReadResult::Data) return;
    if (log_) {
      log_->append(piece);
    } else {
      std::string lines;
      joiner_.add(piece, kLongestJoinedLine, true, lines);
      write_all(STDOUT_FILENO, lines);
    }
    if (also_) also_(piece);
    tail_.append(piece, piece.size() - std::min(piece.size(), kTailBytes));
    if (tail_.size() > kTailBytes) tail_.erase(0, tail_.size() - kTailBytes);
  }
}

Words OutputCapture::last_lines() const {
  Words lines;
  for (const auto& raw : split(tail_, '\n')) {
    const std::string line = printable(last_redraw(raw));
    if (!trim(line).empty()) lines.push_back(shorten(line, kLongestLine));
  }
  keep_last(lines, kMostLines);
  return lines;
}

}  // namespace muster
