#pragma once

#include "common/os/environment.h"
#include "common/os/files.h"

namespace muster {

// Tells this agent's probe from those of other versions.
std::string probe_digest();

// Writes the probe, which is built into the agent, to `folder`. False if it cannot be used there.
bool install_probe(const fs::path& folder);

// The same, to a private folder among this machine's temporary files, which the user's jobs share.
// Returns that folder, or an empty path.
fs::path install_probe_on_node();

// Whether it is still there.
bool has_probe(const fs::path& folder);

// Has every Python below the command of rank `slot` load the probe from `folder`, or with an empty
// one, none. Either way an outer job's probe is out.
void inject_probe(const fs::path& folder, int slot, Environment& environment);

}  // namespace muster
