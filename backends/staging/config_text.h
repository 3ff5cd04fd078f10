#pragma once

#include "jobspec/plan/substitution.h"

namespace muster {

// A YAML or JSON text with `set` written into it. To PyYAML and json, no other key changes. All
// else stays as it was written, but for an alias of something that changes, which is written out.
// `source` names the text in messages. Throws InvalidDocument.
std::string with_settings(const std::string& bytes, const std::string& source,
                          const std::map<std::string, Value>& set);

// `configFile.set`, with its references resolved. One that is a whole value keeps the param's type.
std::map<std::string, Value> settings_of(const JobSpec& spec, const Substitutions& values);

}  // namespace muster
