// How a user's `shell` or `setup` script is run.
#pragma once

#include "jobspec/plan/substitution.h"

namespace muster {

// A script is passed in this, because other users can read a command line.
constexpr const char* kScriptVariable = "MUSTER_SHELL";

// Commands that run the script until a line fails, or a part of a pipeline. Its lines keep their
// numbers.
std::string stopping_at_first_failure(const ShellScript& script, bool bash);

// What a rank's shell is to evaluate.
std::string shell_program(const ShellScript& script, bool bash);

struct FailedLine {
  int number = 0;
  std::string command;
};
// From the last line of output of a script that has stopped before its end.
std::optional<FailedLine> parse_failed_line(std::string_view line);

}  // namespace muster
