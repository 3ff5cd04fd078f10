#include "common/os/environment.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace muster {

Environment current_environment() {
  Strings entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return parse_environment(entries);
}

Environment parse_environment(const Strings& entries) {
  Environment environment;
  for (const auto& entry : entries) {
    if (const auto equals = entry.find('='); equals != std::string::npos) {
      environment.emplace(entry.substr(0, equals), entry.substr(equals + 1));
    }
  }
  return environment;
}

std::optional<std::string> lookup(const Environment& environment, const std::string& name) {
  const auto found = environment.find(name);
  if (found == environment.end()) return std::nullopt;
  return found->second;
}

std::optional<std::string> setting(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

bool matches_any(std::string_view name, const Strings& patterns) {
  return std::any_of(patterns.begin(), patterns.end(), [&](std::string_view pattern) {
    return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : name == pattern;
  });
}

void erase_matching(Environment& environment, const Strings& patterns) {
  std::erase_if(environment, [&](const auto& entry) { return matches_any(entry.first, patterns); });
}

bool is_variable_name(std::string_view name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::all_of(name.begin(), name.end(), allowed);
}

}  // namespace muster
