#pragma once

#include <string>
#include <string_view>

#include "common/doc/value.h"

namespace muster {

// A text file as editors save it (UTF-8 or UTF-16, a byte-order mark or none, any line ending), as
// plain UTF-8 with \n. Throws InvalidDocument at the first byte that is not text.
std::string normalise_text(std::string_view bytes, const SourcePosition& file);

}  // namespace muster
