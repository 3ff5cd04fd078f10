#pragma once

#include "backends/staging/config_values.h"

namespace muster {

// A YAML or JSON text with `set` written into it. To PyYAML and json, no other key changes. All
// else stays as it was written, but for an alias of something that changes, which is written out.
// `source` names the text in messages. Throws InvalidDocument.
std::string with_settings(const std::string& bytes, const std::string& source,
                          const std::map<std::string, Value>& set);

// Whether json is taken to read it, and not PyYAML.
bool is_json_config(const std::string& bytes, const std::string& source);

}  // namespace muster
