#pragma once

#include <string>

#include "common/doc/reflect.h"

namespace muster {

struct Frame {
  std::string file;
  int line = 0;
  std::string function = {};
  std::string source = {};
  bool own = true;  // the user's, and no library's

  bool operator==(const Frame&) const = default;
  static Type describe();
};

}  // namespace muster
