#pragma once

#include <string_view>

namespace muster {

// A file of cli/files, which is built in. Throws ErrorKind::NotFound.
std::string_view embedded_file(std::string_view name);

}  // namespace muster
