#pragma once

#include <memory>
#include <string>

#include "store/job_directory.h"
#include "worker/leader/status_file.h"
#include "worker/protocol/messages.h"

namespace muster {

// Keeps a launch's status and events in its directory, and tells a controller if there is one.
// Neither a disk that is full or stalls, nor an absent controller, holds the job up.
class Recorder {
 public:
  Recorder(const LaunchPlan& plan, int launch, std::string token);
  ~Recorder();

  // Does nothing if the status has not changed.
  void record(const JobStatus& status);
  // Writes the last status again, with its account of time brought up to date.
  void refresh();
  void record(const Event& event);
  void record(const AttemptEvidence& evidence);
  // Notes how the launch is ending, in case the leader is killed before it has.
  void record_outlook(const Outcome& outcome);
  // Changes what goes with the status from its next writing on.
  void amend(const std::function<void(LaunchReport&)>& change) { change(report_); }
  [[nodiscard]] const LaunchReport& report() const { return report_; }
  // The last word: on the disk for sure, and to the controller if it answers soon.
  void record_outcome(const JobStatus& status);

  // Why the disk does not have the newest status; empty if it does.
  [[nodiscard]] std::string error() const { return file_->error(); }

 private:
  using WriteKind = StatusFile::WriteKind;
  void write(const JobStatus& status, WriteKind kind);
  void store(WriteKind kind);
  void post(std::function<void()> writing, std::size_t bytes);

  LaunchDirectory directory_;
  LaunchReport report_;
  std::string last_offered_;  // as it was given, to tell whether anything has changed
  std::string newest_;
  std::shared_ptr<StatusFile> file_;
  // Of the statuses that wait for the disk, only the newest is kept.
  struct Waiting;
  std::shared_ptr<Waiting> waiting_;
  bool is_status_last_ = false;  // in the queue
  struct Uplink;
  std::shared_ptr<Uplink> uplink_;
};

}  // namespace muster
