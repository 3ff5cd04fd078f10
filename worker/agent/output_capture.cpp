#include "worker/agent/output_capture.h"

#include <unistd.h>

#include "common/sequences.h"
#include "jobspec/api/log_parts.h"

namespace muster {
namespace {

constexpr std::size_t kTailBytes = 16 << 10;
constexpr std::size_t kMostLines = 120;
constexpr std::size_t kLongestLine = 500;
constexpr std::size_t kLongestJoinedLine = 256 << 10;
// Enough to empty a pipe of any usual size.
constexpr int kReadsInTurn = 16;

}  // namespace

OutputCapture::OutputCapture(const OutputPlace& place, const Redactor& redactor, Pipe pipe)
    : redactor_(&redactor),
      write_end_(std::move(pipe.write)),
      joiner_(place.prefix),
      also_(place.also),
      viewer_(place.viewer) {
  add_stream(0, std::move(pipe.read));
  const std::int64_t limit = place.limit.value_or(Bytes{kDefaultLogLimit}).count;
  if (!place.log.empty()) log_.emplace(place.log, limit);
  if (place.copies.empty()) return;
  stdout_copy_.emplace(place.copies / "stdout.log", limit);
  stderr_copy_.emplace(place.copies / "stderr.log", limit);
}

void OutputCapture::add_error_stream(Fd pipe) {
  streams_.push_back({0, std::move(pipe), RedactedStream(*redactor_), true});
}

std::string OutputCapture::error() const {
  for (const auto* file : {&log_, &stdout_copy_, &stderr_copy_}) {
    if (std::string why = *file ? (*file)->error() : ""; !why.empty()) return why;
  }
  return {};
}

void OutputCapture::add_stream(int number, Fd pipe) {
  streams_.push_front({number, std::move(pipe), RedactedStream(*redactor_)});
}

void OutputCapture::watch(Poller& poller) {
  streams_.remove_if([](const Stream& stream) { return !stream.pipe; });
  for (Stream& stream : streams_) poller.watch(stream.pipe.get(), [&] { drain(stream); });
}

void OutputCapture::finish() {
  drain();
  for (Stream& stream : streams_) write(stream, stream.text.finish());
  std::string lines;
  joiner_.finish(lines);
  write_all(STDOUT_FILENO, lines);
}

void OutputCapture::drain() {
  for (Stream& stream : streams_) drain(stream);
}

void OutputCapture::drain(Stream& stream) {
  for (int turn = 0; turn < kReadsInTurn && stream.pipe; ++turn) {
    std::string piece;
    const ReadResult result = read_some(stream.pipe.get(), piece);
    if (result == ReadResult::Closed) {
      stream.pipe.close();
      write(stream, stream.text.finish());
    }
    if (result != ReadResult::Data) return;
    write(stream, stream.text.add(piece));
    if (also_) also_(stream.number, piece);
  }
}

void OutputCapture::write(const Stream& stream, std::string_view text) {
  if (text.empty()) return;
  if (viewer_) viewer_(stream.number, text);
  if (auto& copy = stream.is_stderr ? stderr_copy_ : stdout_copy_) copy->append(text);
  if (log_) {
    log_->append(text);
  } else {
    std::string lines;
    joiner_.add(text, kLongestJoinedLine, true, lines);
    write_all(STDOUT_FILENO, lines);
  }
  tail_ += text.substr(text.size() - std::min(text.size(), kTailBytes));
  if (tail_.size() > kTailBytes) tail_.erase(0, tail_.size() - kTailBytes);
}

Strings OutputCapture::last_lines() const {
  Strings lines;
  for (const auto& raw : split(tail_, '\n')) {
    std::string line = printable(last_redraw(raw));
    redactor_->redact(line);  // An escape sequence may have stood within a secret.
    if (!trim(line).empty()) lines.push_back(shorten(line, kLongestLine));
  }
  keep_last(lines, kMostLines);
  return lines;
}

}  // namespace muster
