#pragma once

#include <string>
#include <string_view>

#include "common/doc/value.h"

namespace muster {

constexpr std::size_t kMaxDepth = 64;

// Throws ErrorKind::Usage. Keeps no positions: files that people write go through parse_yaml.
Value parse_json(std::string_view text);

enum class Layout { Compact, Indented };
// Bytes that are not UTF-8, as logs hold, become U+FFFD.
std::string write_json(const Value& value, Layout layout = Layout::Compact);

}  // namespace muster
