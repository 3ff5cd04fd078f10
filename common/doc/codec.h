#pragma once

#include <string>
#include <string_view>

#include "common/doc/json.h"
#include "common/doc/problem.h"
#include "common/doc/reflect.h"

namespace muster {

// A person's unknown field is a mistake. Another release's is not.
enum class Unknown { Refuse, Skip };

// Empty text, lists and maps and absent optionals are left out.
Value encode(const Type& type, const void* object);
// Reads what it can, and adds the rest to `problems`, naming fields from `path` down.
void decode(const Value& value, const Type& type, void* object, Unknown unknown, Problems& problems,
            const std::string& path = {});

template <class T>
Value encode(const T& object) {
  return encode(type_of<T>(), &object);
}

template <class T>
std::string to_json(const T& object, Layout layout = Layout::Compact) {
  return write_json(encode(object), layout);
}

// For what muster itself wrote. Throws ErrorKind::Usage.
template <class T>
T from_value(const Value& value) {
  T object;
  Problems problems;
  decode(value, type_of<T>(), &object, Unknown::Skip, problems);
  if (!problems.empty()) throw InvalidDocument(std::move(problems));
  return object;
}

template <class T>
T from_json(std::string_view text) {
  return from_value<T>(parse_json(text));
}

}  // namespace muster
