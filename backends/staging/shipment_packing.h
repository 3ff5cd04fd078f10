#pragma once

#include "common/os/files.h"
#include "jobspec/api/spec.h"

namespace muster {

// A cluster keeps it in its own database.
constexpr std::int64_t kLargestShipment = 32 << 20;

// The archive for a job, or for a sweep's first trial, that runs in an image. Empty if it needs
// nothing from this machine. Its relative paths start at `base`, and muster's `home` is left out.
// Throws InvalidDocument, or ErrorKind::Usage if there is too much.
std::string pack_shipment(const JobSpec& spec, const fs::path& base, const fs::path& home);

}  // namespace muster
