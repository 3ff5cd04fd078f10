#pragma once

// What `muster` and `muster-agent remote` say to each other over one ssh session. Each message is
// a line of JSON and then `bytes` raw bytes. Both are always of one release.

#include "backends/staging/packed_file.h"
#include "common/os/fd.h"
#include "jobspec/api/records.h"

namespace muster {

// The most that one message carries of a file.
constexpr std::size_t kRemotePiece = 1 << 20;

// Ends the key of a file from `ssh.include`.
constexpr const char* kDataSuffix = "-data";

struct RemoteRequest {
  enum class Verb { Hello, Lacking, Put, Start, Look, Results, Read, Prune, Remove };

  Verb verb = Verb::Hello;
  std::string id = {};
  std::vector<PackedFile> files = {};
  std::int64_t offset = 0;
  std::optional<JobRecord> accepted = {};
  std::optional<LaunchPlan> plan = {};
  Environment environment = {};
  std::optional<CancelRequest> cancel = {};
  std::int64_t bytes = 0;

  static Type describe();
};
const Strings& names_of(RemoteRequest::Verb);

// A Put gets none, so that files stream; its failure is the next reply's.
struct RemoteReply {
  std::string error = {};
  std::string fix = {};
  std::string jobs_dir = {};
  std::string home = {};
  std::vector<PackedFile> files = {};
  Strings left_out = {};
  Environment environment = {};  // those that a Hello named
  bool alive = false;
  std::int64_t bytes = 0;

  static Type describe();
};

class MessageReader {
 public:
  explicit MessageReader(int fd) : fd_(fd) {}

  // These throw ErrorKind::Unavailable if the other side has gone, or is silent for `patience`.
  std::string line(Duration patience);
  std::string bytes(std::size_t count, Duration patience);

 private:
  void fill(Duration patience);

  int fd_;
  std::string received_;
};

template <class Message>
std::string framed(Message message, std::string_view payload = {}) {
  message.bytes = std::ssize(payload);
  return to_json(message).append("\n").append(payload);
}

}  // namespace muster
