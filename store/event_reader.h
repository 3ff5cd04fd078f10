#pragma once

#include <map>
#include <vector>

#include "store/job_directory.h"

namespace muster {

// Merges the job's own event log with those of its launches.
class EventReader {
 public:
  explicit EventReader(JobDirectory job) : job_(std::move(job)) {}

  // Those written since the last call, oldest first.
  std::vector<Event> next();

 private:
  void read(const fs::path& log, std::vector<Event>& events);

  JobDirectory job_;
  std::map<fs::path, std::uint64_t> offsets_;
};

}  // namespace muster
