#pragma once

#include <string>

#include "common/doc/reflect.h"

namespace muster {

enum class Health { Ok, Warning, Failed };
const Strings& names_of(Health);

// The outcome of one of `muster doctor`'s checks.
struct Finding {
  std::string check;
  Health health = Health::Ok;
  std::string what;
  std::string fix = {};
  Strings nodes = {};

  static Type describe();
};

// Runs `check`, and turns an exception into a failure with its fix.
Finding attempt(const std::string& name, const std::string& usual_fix,
                const std::function<std::string()>& check);

// Starts a line of a rank's output that holds one, in JSON.
constexpr std::string_view kFindingMark = "muster-finding ";

}  // namespace muster
