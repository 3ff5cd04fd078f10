#pragma once

#include "jobspec/substitution.h"

namespace muster {

// A YAML or JSON text with `set` written into it. All else stays as it was written, tags and
// comments too, unless a setting is reached through an alias. `source` names it in messages.
// Throws InvalidDocument.
std::string with_settings(std::string text, const std::string& source,
                          const std::map<std::string, Value>& set);

// `configFile.set`, with its references resolved. One that is a whole value keeps the param's type.
std::map<std::string, Value> settings_of(const JobSpec& spec, const Substitutions& values);

}  // namespace muster
