#include "backends/ssh/remote_protocol.h"

#include <algorithm>

namespace muster {
namespace {

constexpr std::size_t kLargestMessage = 128 << 20;

}  // namespace

const Strings& names_of(PackedFile::Kind /*unused*/) {
  static const Strings names{"File", "Folder", "Link"};
  return names;
}

const Strings& names_of(RemoteRequest::Verb /*unused*/) {
  static const Strings names{"Hello",   "Lacking", "Put",   "Start", "Look",
                             "Results", "Read",    "Prune", "Remove"};
  return names;
}

Type PackedFile::describe() {
  using S = PackedFile;
  return record<S>("PackedFile", "",
                   {field("path", &S::path), field("kind", &S::kind), field("size", &S::size),
                    field("key", &S::key), field("executable", &S::executable),
                    field("isData", &S::is_data), field("changed", &S::changed)});
}

Type RemoteRequest::describe() {
  using S = RemoteRequest;
  return record<S>("RemoteRequest", "",
                   {field("verb", &S::verb), field("id", &S::id), field("files", &S::files),
                    field("offset", &S::offset), field("accepted", &S::accepted),
                    field("plan", &S::plan), field("environment", &S::environment),
                    field("cancel", &S::cancel), field("bytes", &S::bytes)});
}

Type RemoteReply::describe() {
  using S = RemoteReply;
  return record<S>(
      "RemoteReply", "",
      {field("error", &S::error), field("fix", &S::fix), field("jobsDir", &S::jobs_dir),
       field("home", &S::home), field("files", &S::files), field("leftOut", &S::left_out),
       field("environment", &S::environment), field("alive", &S::alive),
       field("bytes", &S::bytes)});
}

bool stays_inside(const fs::path& path) {
  return path.is_relative() && std::find(path.begin(), path.end(), "..") == path.end();
}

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
