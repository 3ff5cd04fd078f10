// The documents that pass between a controller, a backend and a leader. Each names its format, and
// a reader skips fields that it does not know, so adding one needs no new format.
#pragma once

#include <optional>
#include <string>

#include "common/doc/codec.h"
#include "common/os/environment.h"
#include "common/os/files.h"
#include "jobspec/api/job.h"

namespace muster {

constexpr int kFormat = 1;

// A job as it was accepted. It never changes.
struct JobRecord {
  int format = kFormat;
  std::string id;
  Timestamp submit_time;
  std::string host;
  std::string idempotency_key;
  std::string request_digest;  // tells a repeated request from a reused key
  TrainingJob job;
  std::string allocation = {};  // the one that it is a step of, if any
  Value sweep = {};             // in a sweep's directory: its spec, less the `job` that is above

  static Type describe();
};

// The backend's own name for a job that it has taken.
struct JobHandle {
  int format = kFormat;
  std::string handle = {};
  std::optional<int> pid = {};  // of a process on the submitter's host that stands for the job
  // A scheduler's number is not enough: each cluster has its own, and an array shares one with a
  // task.
  std::string cluster = {};
  std::string name = {};  // if it may differ from the job's id
  std::string task = {};  // NUMBER_INDEX, if the number alone would mean the whole array

  // What to call it in the scheduler's commands.
  [[nodiscard]] const std::string& target() const { return task.empty() ? handle : task; }
  static Type describe();
};

// All that a leader is told.
struct LaunchPlan {
  int format = kFormat;
  std::string id;
  std::string dir;
  std::string controller;  // a URL to report to; may be empty
  TrainingJob job;

  static Type describe();
};

// What a leader says of its launch, on disk and over REST.
struct LaunchReport {
  int format = kFormat;
  int launch = 1;
  std::int64_t sequence = 0;
  JobStatus status;
  // How the launch is ending, noted early by a leader that may be killed before it is done.
  std::optional<Outcome> outlook = {};
  // For the operator.
  std::optional<int> leader_port = {};
  bool roll_call_timed_out = false;
  bool settled = false;

  [[nodiscard]] bool is_older_than(const LaunchReport& other) const;
  // For a launch that the scheduler has ended and will follow with another, however far its leader
  // got in saying so.
  [[nodiscard]] Verdict cause_of_requeue() const;
  [[nodiscard]] JobStatus status_after_requeue(Timestamp time) const;
  static Type describe();
};

struct CancelRequest {
  int format = kFormat;
  bool force = false;  // with no grace period

  static Type describe();
};

// Parses a document, and throws if a later release wrote it in a format that this one cannot read.
Value parse_versioned(std::string_view text);
[[noreturn]] void throw_damaged(const fs::path& path, const Error& cause);

template <class Record>
std::optional<Record> read_record(const fs::path& path) {
  const auto text = read_file(path);
  if (!text) return std::nullopt;
  try {
    return from_value<Record>(parse_versioned(*text));
  } catch (const Error& error) {
    throw_damaged(path, error);
  }
}

template <class Record>
void write_record(const fs::path& path, const Record& record, Sync sync = Sync::No) {
  replace_file(path, to_json(record) + "\n", sync);
}

// These give nothing for what is damaged or cannot be read.
template <class Record>
std::optional<Record> parse_if_valid(std::string_view text) {
  try {
    return from_value<Record>(parse_versioned(text));
  } catch (const Error&) {
    return std::nullopt;
  }
}

template <class Record>
std::optional<Record> read_if_valid(const fs::path& path) {
  const std::string text = read_or_empty(path);
  return text.empty() ? std::nullopt : parse_if_valid<Record>(text);
}

}  // namespace muster
