#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "common/text/text.h"

namespace muster {

using Environment = std::map<std::string, std::string>;

Environment current_environment();
// From NAME=value entries.
Environment parse_environment(const Strings& entries);

std::optional<std::string> lookup(const Environment& environment, const std::string& name);
// A variable of this process that is set and not empty.
std::optional<std::string> setting(const char* name);

// Patterns are names, or prefixes that end in *.
bool matches_any(std::string_view name, const Strings& patterns);
void erase_matching(Environment& environment, const Strings& patterns);

bool is_variable_name(std::string_view name);

}  // namespace muster
