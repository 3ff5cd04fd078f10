#include "backends/ssh/remote_protocol.h"

namespace muster {
namespace {

constexpr std::size_t kLargestMessage = 128 << 20;

}  // namespace

MUSTER_ENUM_NAMES(RemoteRequest::Verb, "Hello", "Lacking", "Put", "Start", "Look", "Results",
                  "Read", "Prune", "Remove");
MUSTER_RECORD(RemoteRequest, verb, id, files, offset, accepted, plan, environment, cancel, bytes);
MUSTER_RECORD(RemoteReply, error, fix, jobs_dir, home, files, left_out, environment, alive, bytes);

void MessageReader::fill(Duration patience) {
  if (received_.size() > kLargestMessage)
    throw Error(ErrorKind::Unavailable, "a message has no end");
  for (const Instant deadline = now() + patience; now() < deadline;) {
    ReadResult result = ReadResult::Empty;
    Poller poller;
    poller.watch(fd_, [&] { result = read_some(fd_, received_); });
    poller.wait_until(deadline);
    if (result == ReadResult::Data) return;
    if (result == ReadResult::Closed)
      throw Error(ErrorKind::Unavailable, "the connection was closed");
  }
  throw Error(ErrorKind::Unavailable, "there was no answer for " + format_duration(patience));
}

std::string MessageReader::line(Duration patience) {
  for (std::size_t searched = 0;; fill(patience)) {
    const auto end = received_.find('\n', searched);
    if (end != std::string::npos) return bytes(end + 1, patience).erase(end);
    searched = received_.size();
  }
}

std::string MessageReader::bytes(std::size_t count, Duration patience) {
  while (received_.size() < count) fill(patience);
  std::string taken = received_.substr(0, count);
  received_.erase(0, count);
  return taken;
}

}  // namespace muster
