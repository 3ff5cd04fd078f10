#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/doc/problem.h"
#include "common/doc/value.h"

namespace muster {

constexpr std::size_t kMaxDocumentBytes = 1 << 20;
constexpr std::size_t kMaxExpandedValues = 100'000;

// PyYAML also takes a bare `off` for a boolean, and `100_000` or `0x10` for a number.
enum class Scalars { Usual, AsPyYaml };
// For one of those: `false`, `100000` or `16`.
std::optional<std::string> usual_spelling(const std::string& bare);
Value bare_scalar(std::string spelling, Scalars scalars);

// UTF-8 with no byte-order mark, and \n for any line ending. Throws InvalidDocument at the first
// byte that is not text.
std::string plain_text(std::string_view bytes, const SourcePosition& file);

// Reads one YAML or JSON document, with aliases expanded and `<<` merged. `source` names it in
// messages. What leaves the rest readable, such as a duplicate key, is added to `problems`;
// anything else throws InvalidDocument.
Value parse_yaml(std::string_view bytes, const std::string& source, Problems& problems,
                 Scalars scalars = Scalars::Usual);

std::string write_yaml(const Value& value);
// On one line, as JSON that every YAML reader takes too.
std::string write_flow_yaml(const Value& value);

}  // namespace muster
