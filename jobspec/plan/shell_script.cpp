#include "jobspec/plan/shell_script.h"

#include <algorithm>

#include "common/text/pattern.h"
#include "jobspec/plan/shell_rewriting.h"

namespace muster {
namespace {

// `set -e` looks at its flag again after this trap, which so can spare one command. It spares what
// has not failed: a counter at 0, a writer whose reader has had enough, and what a signal that the
// script traps has interrupted. It also spares what sets an environment up, which is seldom written
// for `set -e` unless it says so. Bash's own `wait` tells only of its last job, or of none.
constexpr std::string_view kOnFailure = R"sh(
muster_on_failure() {
  local code=$1 last=$2 line=$3 command=$4 file=${BASH_SOURCE[1]-} calls=" ${FUNCNAME[*]} ";
  [[ $- == *e* ]] || return 0;
  if [[ $command == '(('* || $command == 'let '* ]] ||
     [[ $code == 141 && ( $last == 0 || $command == *'|'* ) ]] ||
     [[ $code -gt 128 && $(trap -p $((code - 128))) ]] ||
     [[ $calls =~ \ (conda|mamba|micromamba|module|ml|spack)\  ]] ||
     [[ -f $file && $file != "${BASH_SOURCE[0]}" &&
        ( $file == /* && $file != "$PWD"/* || $file == *activate* ||
          $calls == *' source '* && ! ${muster_lines-} ) &&
        ! $(<"$file") =~ set\ -[a-zA-Z]*e|errexit ]];
  then
    set +e; return 1;
  elif [[ $line -lt ${muster_lines-0} && $BASH_SUBSHELL == 0 &&
          $calls != *' source '* && $calls != *' wait '* ]]; then
    printf '[muster] `shell` stopped at line %d: %s\n' "$line" "${command%%$'\n'*}" >&9;
  fi;
};
muster_fail() { local code=$?; [[ $- != *e* ]] || exit $code; return $code; };
muster_unless_cut_off() { local code=$?; [[ $code == 141 ]] || return $code; };
wait() {
  local job got code=0 all=${muster_jobs-};
  if [[ ${1-} == -* ]]; then muster_jobs=; builtin wait "$@" && return 0 || return; fi;
  for job in ${*:-$all}; do
    all="$all "; all=${all/ $job / };
    builtin wait $job && continue || got=$?;
    if kill -0 $job 2>/dev/null; then return $got; fi;
    [[ " $muster_kills " == *" $got "* ]] || code=$got;
  done;
  muster_jobs=$all; (($#)) || builtin wait; return $code;
};
trap '{ muster_on_failure "$?" "${PIPESTATUS[-1]}" "$LINENO" "$BASH_COMMAND" ||
      trap "set -e; trap - DEBUG; muster_resumed=\$BASH_COMMAND" DEBUG; } 9>&2 2>/dev/null' ERR;
set -eET -o pipefail)sh";

// Follows the script, whose last line may have been spared.
constexpr std::string_view kEnding = R"sh(

{ muster_code=$?; set +x; } 2>/dev/null; [[ ${muster_resumed-} == 'muster_code=$?' ]] || exit $muster_code)sh";

// The exit codes of jobs that the script may have ended itself.
const char* codes_of_own_kills(const std::string& script) {
  static const RE2 for_good(R"(kill(?:all)? +(?:-9|-(?:SIG)?KILL|-s KILL)\b)", kOnBytes);
  if (RE2::PartialMatch(script, for_good)) return "129 130 137 143";
  return contains(script, "kill") ? "129 130 143" : "";
}

std::string evaluation_of(const ShellScript& script, bool bash, bool exec_last) {
  if (!bash) {
    return "(set -o pipefail) 2>/dev/null && set -o pipefail; set -e; eval " +
           shell_quote(script.text);
  }
  const std::string text = rewritten_for_bash(script, exec_last).append(kEnding);
  // On one line, since bash would count on from the last line of a word that has several.
  return formatted("muster_kills='{}'; {}; eval {}", codes_of_own_kills(script.text),
                   replace_all(trim(kOnFailure), "\n", " "),
                   replace_all(shell_quote(text), "\n", R"('$'\n'')"));
}

}  // namespace

std::string stopping_at_first_failure(const ShellScript& script, bool bash) {
  return evaluation_of(script, bash, false);
}

std::string shell_program(const ShellScript& script, bool bash) {
  const std::size_t last = script.commands.empty() ? 0 : script.commands.back().start;
  const auto lines = std::ranges::count(script.text.substr(0, last), '\n') + 1;
  return formatted("unset {}; muster_lines={}; {}", kScriptVariable, lines,
                   evaluation_of(script, bash, true));
}

std::optional<FailedLine> parse_failed_line(std::string_view line) {
  static const RE2 form(R"(\[muster\] `shell` stopped at line (\d+): (.*))", kOnBytes);
  FailedLine failed;
  return RE2::FullMatch(line, form, &failed.number, &failed.command) ? std::optional(failed)
                                                                     : std::nullopt;
}

}  // namespace muster
