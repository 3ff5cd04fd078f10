#pragma once

#include <memory>

#include "backends/backend.h"

namespace muster {

// In the directory of each job that has been looked at over ssh.
constexpr const char* kMirrorLock = "mirroring";

// Starts what a job's message says while its host cannot be asked.
constexpr const char* kOutOfTouch = "Out of touch";

// Runs each job on one other machine, as a local job of that machine.
std::unique_ptr<Backend> make_ssh_backend();

}  // namespace muster
