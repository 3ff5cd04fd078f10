#pragma once

#include <string>

#include "common/doc/reflect.h"

namespace muster {

// A site's choices about how muster uses Slurm.
struct SlurmSettings {
  Duration poll_interval = 60s;
  std::string template_path;
  std::string template_text;  // what that file holds; not a field

  static Type describe();
};

}  // namespace muster
