#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "descriptor.h"

namespace muster::runtime {

struct Report {
  std::int64_t step = 0;
  double loss = 0;
  double samples_per_second = 0;
  std::optional<double> accuracy;
};

// Writes JSON lines to this rank's agent. It never waits and never fails: an agent that is absent,
// gone or far behind costs whole reports and nothing else.
class Reporter {
 public:
  // `socket_name` is a path, or an abstract name after an `@`. Empty means that there is no agent.
  Reporter(const std::string& socket_name, int rank);

  void send(const Report& report);

 private:
  void flush();

  Descriptor socket_;
  int rank_;
  std::string unsent_;
};

}  // namespace muster::runtime
