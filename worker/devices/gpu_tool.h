// Running nvidia-smi and its like.
#pragma once

#include "common/os/process.h"

namespace muster {

bool is_in_path(const Environment& environment, const std::string& program);

// Throws if it cannot be run, or does not end.
Captured run_gpu_tool(const Environment& environment, const Strings& command);
// "nvidia-smi exited with code 18: ..."
std::string describe_failure(const std::string& tool, const Captured& answer);
// Its output. Throws if it fails, too.
std::string ask_gpu_tool(const Environment& environment, const Strings& command);

}  // namespace muster
