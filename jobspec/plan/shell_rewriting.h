// Additions to a bash script, for what `set -e -o pipefail` would misjudge. They call the functions
// that shell_script.cpp defines, and add no line.
#pragma once

#include "jobspec/plan/substitution.h"

namespace muster {

// With `exec_last`, the last program takes the shell's place, as under `bash -c`, so that muster
// sees what signal ends it.
std::string rewritten_for_bash(const ShellScript& script, bool exec_last);

}  // namespace muster
