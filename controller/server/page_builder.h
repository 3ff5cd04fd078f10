#pragma once

#include "controller/server/job_index.h"
#include "jobspec/api/sweep.h"

namespace muster {

// A page of a list that has no index, from its items in any order.
class PageBuilder {
 public:
  explicit PageBuilder(JobQuery query) : query_(std::move(query)) {}

  [[nodiscard]] bool wants(const Metadata& metadata, Phase phase, BackendKind backend) const;
  // `key` tells apart those of one time.
  void add(std::optional<Timestamp> submit_time, const std::string& key, std::string document);
  JobPage finish();

 private:
  JobQuery query_;
  std::map<std::string, std::string, std::greater<>> newest_;  // documents, by position
};

JobPage page_of(const std::vector<Sweep>& sweeps, const JobQuery& query);

}  // namespace muster
