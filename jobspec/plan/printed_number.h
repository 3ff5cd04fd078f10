// A number as a program prints it: padded, grouped, or inside tensor(...). It is read whole or not
// at all.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace muster {

struct Reading {
  std::optional<double> value;  // may be NaN or infinite; nothing if `text` is not one number
  std::string text;
};

// What `text` starts with. Nothing if that has no digit, or is a file's name.
std::optional<Reading> read_value(std::string_view text);

// The number of which text[start, end) is a part. A unit may follow it.
std::optional<Reading> read_value_around(std::string_view text, std::size_t start, std::size_t end);

// 0,31 and ***1.5 do. Times, dates, ratios, versions, lists and words with digits do not.
bool looks_like_a_number(std::string_view text);

}  // namespace muster
