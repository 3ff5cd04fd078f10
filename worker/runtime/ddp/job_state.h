#pragma once

#include <optional>

#include "ddp/exchange.h"
#include "ddp/placement.h"
#include "reporting/endings.h"
#include "reporting/probe_reporter.h"

namespace muster::runtime {

struct JobState {
  JobState(const JobOptions& options, Line line);

  Placement placement;
  int ordinal;
  ProbeReporter reporter;
  ExitWatch exit_watch{reporter};
  at::Device device = at::kCPU;
  std::optional<Exchange> exchange;
  int exceptions_at_start = std::uncaught_exceptions();
};

}  // namespace muster::runtime
