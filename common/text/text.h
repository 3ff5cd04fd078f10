#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace muster {

using Strings = std::vector<std::string>;

// fmt's engine is compiled once, in text.cpp: the static agent has no libfmt to link.
std::string format_packed(fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
std::string formatted(fmt::format_string<Args...> pattern, Args&&... arguments) {
  return format_packed(pattern, fmt::make_format_args(arguments...));
}

std::string_view trim(std::string_view text);
// Empty pieces are kept, but an empty text has no pieces.
Strings split(std::string_view text, char separator);
std::string join(const Strings& words, std::string_view separator);
std::string lowercase(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
bool contains(std::string_view text, std::string_view part);
bool contains(const Strings& words, std::string_view word);
bool contains_any(std::string_view text, const Strings& parts);

// The whole text, in decimal, or nothing.
std::optional<std::int64_t> parse_integer(std::string_view text);
std::optional<double> parse_number(std::string_view text);

// "1 GPU", "2 GPUs"
std::string counted(std::int64_t count, std::string_view noun);
// "0-3, 7"
std::string ranges(std::vector<int> numbers);
// With a capital, unless it starts with a name of its own spelling, and a full stop.
std::string sentence(std::string_view text);
// The candidate that `word` is most likely a misspelling of.
std::optional<std::string> closest(std::string_view word, const Strings& candidates);
// Columns aligned with spaces.
std::string table(const std::vector<Strings>& rows);

// One word for a POSIX shell, quoted only if it has to be.
std::string shell_quote(std::string_view word);
std::string shell_join(const Strings& words);

// The length of the well-formed UTF-8 character that starts `text`, or 0.
std::size_t utf8_length(std::string_view text);
// At most `bytes` bytes, cut between characters, with "..." where something was cut.
std::string shorten(std::string_view text, std::size_t bytes);
// What a progress bar left on its line: the last text that a carriage return began.
std::string_view last_redraw(std::string_view line);
// Without terminal escape sequences and other control characters; tabs become spaces.
std::string printable(std::string_view text);

}  // namespace muster
