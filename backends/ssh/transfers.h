#pragma once

// Moving a job's files between this machine and its host.

#include "backends/backend.h"
#include "backends/ssh/ssh_link.h"
#include "backends/staging/packer.h"

namespace muster {

// Sends those that the host lacks. Returns all, with their keys. Throws once `is_unwanted`.
std::vector<PackedFile> ship(SshLink& link, const std::vector<Packed>& files,
                             const std::function<bool()>& is_unwanted);

// Brings the logs, the events and last the report into `directory`, so that everything that reads a
// job works on that as it is. It also delivers a request to stop. Returns whether the job lives.
bool mirror(SshLink& link, const JobDirectory& directory);

// From where `path` ends, up to the size that `file` had.
void fetch_rest(SshLink& link, const std::string& id, const PackedFile& file, const fs::path& path);
// The host chooses the names, and is not trusted with this machine's files. Throws unless `name`
// has one of the `starts`.
fs::path path_for(const std::string& name, const fs::path& folder, const Strings& starts);

}  // namespace muster
