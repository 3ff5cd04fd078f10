#pragma once

#include <mutex>

#include "store/job_directory.h"
#include "worker/leader/reserve.h"

namespace muster {

// A launch's status.json, which is written even when the disk is full. Only error() is for more
// than one thread.
class StatusFile {
 public:
  // In the order of their claim on the reserve.
  enum class WriteKind { Outcome, Outlook, Progress };
  struct Draft {
    LaunchReport report;
    std::string text;
    WriteKind kind = WriteKind::Progress;
  };

  StatusFile(LaunchDirectory directory, std::size_t status_bytes)
      : directory_(std::move(directory)), status_bytes_(status_bytes) {}

  void store(const Draft& draft);
  // Why the last one was not stored; empty if it was.
  [[nodiscard]] std::string error() const;

 private:
  void store_in_reserve(const Draft& draft);
  // Returns the one before.
  std::string set_error(std::string error);

  LaunchDirectory directory_;
  std::size_t status_bytes_;
  std::optional<Reserve> reserve_;
  mutable std::mutex mutex_;
  std::string error_;
};

}  // namespace muster
