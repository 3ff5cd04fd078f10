#pragma once

#include "common/http/message.h"
#include "jobspec/api/sweep.h"

namespace muster {

// The logs of a sweep's trials, with `[trial N] ` before each line. `open` gives those of one job,
// and throws ErrorKind::NotFound if it is not there.
BodySource sweep_logs(bool follow, std::function<SweepStatus()> look,
                      std::function<BodySource(const std::string& job)> open);

}  // namespace muster
