#pragma once

#include "jobspec/api/spec.h"

namespace muster {

struct LogQuery {
  std::optional<int> rank = {};  // its lines alone, with no prefix
  std::optional<int> tail = {};  // start this many lines from the end of each of the newest logs
  bool follow = false;
};

// Throws ErrorKind::Usage for a rank that has no log of its own.
void check_log_query(const JobSpec& spec, const std::string& id, const LogQuery& query);

}  // namespace muster
