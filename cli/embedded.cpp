#include "cli/embedded.h"

#include <map>

#include "common/error.h"

namespace muster {

std::string_view embedded_file(std::string_view name) {
  static const std::map<std::string_view, std::string_view> files{
#include "cli_files.inc"
  };
  const auto found = files.find(name);
  if (found == files.end())
    throw Error(ErrorKind::NotFound, std::string(name) + " is not built in");
  return found->second;
}

}  // namespace muster
