#pragma once

#include <string>
#include <string_view>

#include "jobspec/spec.h"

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
// The NAME of every ${NAME} in `text`, whether or not it is one of ours.
Words references_in(std::string_view text);

// Replaces each known ${NAME} once, and leaves any other alone.
std::string substitute(std::string_view text, const Substitutions& values);

// For a shell script: each known ${NAME} becomes a reference to a variable, so that its value is
// one word and is never run.
struct ShellScript {
  std::string text;
  Environment variables;
  // Names inside a here-document with a quoted delimiter, where a shell expands nothing.
  Words unreachable;
  // Names inside $((...)), where bash evaluates whatever is not a number.
  Words in_arithmetic;
};
ShellScript substitute_in_shell(std::string_view script, const Substitutions& values);

}  // namespace muster
