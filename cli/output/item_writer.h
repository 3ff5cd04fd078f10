#pragma once

#include <string>

#include "common/doc/value.h"

namespace muster {

// Writes the document {"items": [...]} an item at a time, so that no list is held whole.
class ItemWriter {
 public:
  explicit ItemWriter(bool is_yaml) : is_yaml_(is_yaml) {}

  // Each gives the text that comes next.
  std::string add(const Value& item);
  [[nodiscard]] std::string end() const;

 private:
  bool is_yaml_;
  bool has_items_ = false;
};

}  // namespace muster
