#pragma once

#include <string>

namespace muster {

// squeue's Reason for a pending job, in plain words. It says so if the job can never start.
std::string explain_pending(const std::string& number, const std::string& reason);

}  // namespace muster
