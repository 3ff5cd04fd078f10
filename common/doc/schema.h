#pragma once

#include <string>

#include "common/doc/reflect.h"

namespace muster {

// The JSON Schema of a type. Records are added to `definitions` under their names, and referred to
// as `reference_prefix` + name.
Value schema_of(const Type& type, const std::string& reference_prefix, Value& definitions);

// A Markdown section with a table of fields for the record, and one for each record within it.
std::string reference_of(const Type& type);
// The same for several, with what they share written once.
std::string reference_of(std::vector<const Type*> documents);

}  // namespace muster
