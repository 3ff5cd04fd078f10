// What nearly every source includes. Sources still name their own includes, and clang-tidy reads
// them without this file. Nothing of muster's is here, since a change to it would rebuild all.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <variant>
#include <vector>
