#pragma once

#include <deque>
#include <set>

#include "controller/home/log_reader.h"
#include "jobspec/api/sweep.h"

namespace muster {

// The logs of a sweep's trials, with `[trial N] ` before each line.
class SweepLogs {
 public:
  using Source = std::function<std::optional<std::string>()>;
  // Throws ErrorKind::NotFound for a job that is not there.
  using Open = std::function<Source(const std::string& job)>;

  SweepLogs(bool follow, std::function<SweepStatus()> look, Open open)
      : follow_(follow), look_(std::move(look)), open_(std::move(open)) {}

  // As LogReader's.
  std::optional<std::string> next();

 private:
  struct Entry {
    int number = 0;
    std::string job;
    Source source = {};
  };

  void find_new_trials();

  bool follow_;
  std::function<SweepStatus()> look_;
  Open open_;
  std::set<std::string> known_;
  std::deque<Entry> unread_;
  Instant next_look_;
  bool is_over_ = false;
};

}  // namespace muster
