#pragma once

// Moving a job's files between this machine and its host.

#include "backends/backend.h"
#include "backends/copies/packer.h"
#include "backends/ssh/ssh_link.h"

namespace muster {

// Sends those that the host lacks. Returns all, with their keys. Throws once `is_unwanted`.
std::vector<PackedFile> ship(SshLink& link, const std::vector<Packed>& files,
                             const std::function<bool()>& is_unwanted);

// Brings the logs, the events and last the report into `directory`, so that everything that reads a
// job works on that as it is. It also delivers a request to stop. Returns whether the job lives.
bool mirror(SshLink& link, const JobDirectory& directory);

Pulled pull_results(SshLink& link, const std::string& id, const fs::path& folder);

}  // namespace muster
