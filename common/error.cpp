#include "common/error.h"

#include <cerrno>
#include <system_error>

namespace muster {

Error system_error(const std::string& action) {
  const int number = errno;
  return {ErrorKind::System,
          "cannot " + action + ": " + std::generic_category().message(number),
          {},
          number};
}

ErrorKind kind_of(const std::exception& error) {
  const auto* ours = dynamic_cast<const Error*>(&error);
  return ours != nullptr ? ours->kind() : ErrorKind::System;
}

std::string fix_of(const std::exception& error) {
  const auto* ours = dynamic_cast<const Error*>(&error);
  return ours != nullptr ? ours->fix() : "";
}

std::string explain(const std::exception& error) {
  const std::string fix = fix_of(error);
  return error.what() + (fix.empty() ? "" : "\n  fix: " + fix);
}

}  // namespace muster
