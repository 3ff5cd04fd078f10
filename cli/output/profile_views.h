#pragma once

#include "jobspec/api/job_profile.h"

namespace muster {

std::string profile_text(const JobProfile& profile);
// In Chrome's trace event format, which Perfetto opens.
Value profile_trace(const JobProfile& profile);

}  // namespace muster
