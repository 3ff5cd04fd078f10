#pragma once

#include <functional>
#include <set>

#include "common/os/files.h"

namespace muster {

// The files and folders below `top` that git ignores, by the user's global rules too. `top` is a
// canonical path, and need not be in a repository. Folders that are `skipped` are not looked into.
// Throws ErrorKind::NotFound if there are rules, and no git to read them.
std::set<fs::path> ignored_by_git(const fs::path& top,
                                  const std::function<bool(const fs::path&)>& skipped);

}  // namespace muster
