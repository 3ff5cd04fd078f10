// NFS may go on saying for a minute that a file does not exist, after another machine has made it.
#pragma once

#include "common/os/files.h"

namespace muster {

constexpr Duration kLongestHidden = 90s;

// Whether `path`, which need not exist, is on a network file system.
bool may_show_files_late(const fs::path& path);

// These return whether it came, and give up early when a blocked SIGTERM waits.
bool await_files(const fs::path& folder, const std::function<bool()>& have_come);
bool await_file(const fs::path& path);

}  // namespace muster
