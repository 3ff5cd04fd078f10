#include "common/error.h"

#include <cerrno>
#include <system_error>

namespace muster {

Error system_error(const std::string& action) {
  const std::string cause = std::generic_category().message(errno);
  return {Fault::System, "cannot " + action + ": " + cause};
}

std::string explain(const std::exception& error) {
  const auto* ours = dynamic_cast<const Error*>(&error);
  if (ours == nullptr || ours->fix().empty()) return error.what();
  return std::string(error.what()) + "\n  fix: " + ours->fix();
}

}  // namespace muster
