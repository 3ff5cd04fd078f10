#pragma once

#include <string>
#include <string_view>

#include "jobspec/api/spec.h"

namespace muster {

// What each ${NAME} stands for.
using Substitutions = std::map<std::string, std::string>;

Substitutions job_substitutions(const JobSpec& spec, const std::string& id,
                                const std::string& checkpoint_dir);
Substitutions with_rank(Substitutions values, int global, int local);
// Stand-ins of the right form, for checking a spec before it has an id or ranks.
Substitutions sample_substitutions(const JobSpec& spec);

// The NAME, if `text` starts with ${NAME}.
std::optional<std::string> reference_at(std::string_view text);
// The NAME of every ${NAME} in `text` that is not escaped, whether or not it is one of ours.
Strings references_in(std::string_view text);
// Whether it starts with "params.", "job." or "rank.".
bool is_ours(std::string_view name);

// One of ours is escaped by a second dollar: $${params.x} stands for the text ${params.x}.
bool starts_with_escape(std::string_view text);
// Escapes all of ours but those in `kept`.
std::string escape_references(std::string_view text, const Substitutions& kept = {});

// Replaces each known ${NAME} once, and leaves any other alone.
std::string substitute(std::string_view text, const Substitutions& values);

// For a shell script: each known ${NAME} becomes a reference to a variable, so that its value is
// one word and is never run.
struct ShellScript {
  std::string text;
  Environment variables;
  // Names inside a here-document with a quoted delimiter, where a shell expands nothing.
  Strings unreachable;
  // Names inside $((...)), where bash evaluates whatever is not a number.
  Strings in_arithmetic;
  // Those that are not within another, by their places in `text`.
  struct Command {
    std::size_t start = 0, end = std::string::npos;
    std::string then = {};  // the operator after it, such as && or |
  };
  std::vector<Command> commands;
};
ShellScript substitute_in_shell(std::string_view script, const Substitutions& values);
// For its `commands`; the text stays as it is.
ShellScript scan_shell(std::string_view script);

}  // namespace muster
