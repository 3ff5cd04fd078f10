#pragma once

#include "common/os/files.h"

namespace muster {

// The host's end of `backend: ssh`: answers requests on standard input until it closes. The jobs
// that it starts under `folder` do not need it, or the connection.
void serve_remote_session(const fs::path& folder);

}  // namespace muster
