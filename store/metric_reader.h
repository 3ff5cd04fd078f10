#pragma once

#include <deque>

#include "jobspec/api/metrics.h"
#include "store/job_directory.h"

namespace muster {

// A job's history of metrics so far, over all of its attempts, in bounded memory. In an attempt,
// each name is taken from the first node that has it.
class MetricReader {
 public:
  explicit MetricReader(const JobDirectory& job);

  // More reports, one in JSON on each line. Nothing at the end.
  std::optional<std::string> next();

 private:
  struct File {
    fs::path path;
    int node = 0;
    bool begins_attempt = false;
  };

  void keep_own(MetricReport& report, int node);

  std::deque<File> files_;
  std::map<std::string, int> nodes_by_name_;
  std::uint64_t offset_ = 0;
};

}  // namespace muster
