#pragma once

#include <deque>

#include "store/job_directory.h"

namespace muster {

// A job's history of metrics so far, over all of its attempts, in bounded memory.
class MetricReader {
 public:
  explicit MetricReader(const JobDirectory& job);

  // More reports, one in JSON on each line. Nothing at the end.
  std::optional<std::string> next();

 private:
  std::deque<fs::path> files_;
  std::uint64_t offset_ = 0;
};

}  // namespace muster
