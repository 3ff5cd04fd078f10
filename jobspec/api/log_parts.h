// A log that outgrows a quarter of `logLimit` goes on in NAME.1, NAME.2 and so on. No part is ever
// renamed, so a reader on another machine cannot lose its place; old ones are deleted.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/os/files.h"

namespace muster {

constexpr std::int64_t kDefaultLogLimit = 1LL << 30;
constexpr std::int64_t kLeastLogLimit = 1LL << 20;

// Part 0 is the log's own path.
fs::path log_part(const fs::path& log, int part);

// The parts after the first of each log in `folder`, ascending, by the log's file name.
std::map<std::string, std::vector<int>> later_log_parts(const fs::path& folder);

}  // namespace muster
