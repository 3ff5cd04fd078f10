#pragma once

#include <string>

#include "jobspec/api/spec.h"

namespace muster {

// Why a rank with this command can have no standby, or "". A standby is the command itself, held
// by the probe before it has done anything, so it must be a Python that loads the probe.
std::string why_no_standby(const JobSpec& spec, const Strings& command);

}  // namespace muster
