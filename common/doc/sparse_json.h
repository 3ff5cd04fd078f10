// JSON for messages that come by the thousand. It goes between a struct and text with no tree of
// Values in between. Sparse JSON leaves out each field that has its default. from_json reads it
// too.
#pragma once

#include "common/doc/codec.h"

namespace muster {

void write_sparse_json(const Type& type, const void* object, std::string& out);
void write_full_json(const Type& type, const void* object, std::string& out);
// False, with `object` partly filled, if the text has anything but well-formed, known fields.
bool read_known_json(std::string_view text, const Type& type, void* object);

template <class T>
std::string to_sparse_json(const T& object) {
  std::string out;
  write_sparse_json(type_of<T>(), &object, out);
  return out;
}

// Gives what to_json does, whose tree would take many times a large document's text.
template <class T>
std::string to_full_json(const T& object) {
  std::string out;
  write_full_json(type_of<T>(), &object, out);
  return out;
}

// Gives and throws what from_json does.
template <class T>
T from_sparse_json(std::string_view text) {
  if (T object; read_known_json(text, type_of<T>(), &object)) return object;
  return from_json<T>(text);
}

}  // namespace muster
