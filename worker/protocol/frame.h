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

  static Type describe();
};

}  // namespace muster
