#pragma once

#include <re2/re2.h>

#include <string_view>

namespace muster {

// For text that need not be UTF-8, such as a program's output.
inline const RE2::Options kOnBytes = [] {
  RE2::Options options(RE2::Latin1);
  options.set_log_errors(false);
  return options;
}();

inline std::string_view view_of(re2::StringPiece piece) { return {piece.data(), piece.size()}; }

}  // namespace muster
