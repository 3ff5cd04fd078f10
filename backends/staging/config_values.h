// The values that go into a file of settings. No YAML is read here, so the agent may use it.
#pragma once

#include "jobspec/plan/substitution.h"

namespace muster {

// `configFile.set`, with its references resolved. One that is a whole value keeps the param's type.
std::map<std::string, Value> settings_of(const JobSpec& spec, const Substitutions& values);

// On one line, for PyYAML, and with `as_json` for json too.
std::string written_value(const Value& value, bool as_json);

}  // namespace muster
